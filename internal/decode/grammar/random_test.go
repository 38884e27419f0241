package grammar

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var randomSchemas = flag.Int("schemas", 150, "how many random schemas to try")

// inventor makes schemas and values from so few names and numbers that they often meet.
type inventor struct{ *rand.Rand }

func (r inventor) pick(choices ...string) string { return choices[r.IntN(len(choices))] }

func (r inventor) name() string { return r.pick(`"a"`, `"b"`, `"ab"`, `"é"`, `""`, `"x-\""`) }

func (r inventor) number() string {
	return r.pick("0", "1", "2", "-1", "10", "12", "255", "0.5", "-2.25", "1e2", "1e-3", "99.99", "3.0")
}

func (r inventor) count() string { return fmt.Sprint(r.IntN(4)) }

func (r inventor) pattern() string {
	return r.pick(`"^a"`, `"b$"`, `"^[ab]{1,2}$"`, `"^(a|é|😀)$"`, `"^(ab)*$"`, `"^[^a]+$"`, `"^.{2,5}$"`, `"\\d"`,
		`"^\\S*$"`, `"^x-"`, `"^[\\n\"\\\\]+$"`, `"^(a|b{4})$"`, `"^\\w+\\s\\w$"`, `"^[^\\x00-\\x7f]$"`)
}

// list joins up to some items.
func (r inventor) list(least, most int, item func() string) string {
	items := make([]string, least+r.IntN(most-least+1))
	for i := range items {
		items[i] = item()
	}
	return "[" + strings.Join(items, ",") + "]"
}

// members makes an object with up to some tries at a member.
func (r inventor) members(tries int, member func() (key, value string)) string {
	var members []string
	has := map[string]bool{}
	for range tries {
		if key, value := member(); !has[key] {
			has[key] = true
			members = append(members, key+":"+value)
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (r inventor) value(depth int) string {
	switch kind := r.IntN(6); {
	case kind == 0 && depth > 0:
		return r.list(0, 3, func() string { return r.value(depth - 1) })
	case kind == 1 && depth > 0:
		return r.members(r.IntN(4), func() (string, string) { return r.name(), r.value(depth - 1) })
	case kind <= 2:
		return r.name()
	case kind <= 4:
		return r.number()
	}
	return r.pick("null", "true", "false")
}

func (r inventor) schema(depth int) string {
	if depth == 0 || r.IntN(10) == 0 {
		return r.pick("true", "false", `{"not":{}}`, `{"type":"integer"}`, `{"type":["null","string"]}`, `{"$ref":"#/$defs/d"}`, `{"const":`+r.value(1)+`}`)
	}
	kind, typed := r.pick("object", "object", "array", "string", "number", "integer"), r.IntN(5) == 0
	return r.members(1+r.IntN(5), func() (string, string) {
		if !typed {
			typed = true
			return `"type"`, r.pick(`"`+kind+`"`, `"`+kind+`"`, `["null","`+kind+`"]`)
		}
		keyword, value := r.keyword(kind, depth)
		return `"` + keyword + `"`, value
	})
}

func (r inventor) keyword(kind string, depth int) (keyword, value string) {
	inner := func() string { return r.schema(depth - 1) }
	keywords := map[string][]string{
		"object": {"properties", "properties", "properties", "required", "additionalProperties", "additionalProperties",
			"patternProperties", "propertyNames", "minProperties", "maxProperties"},
		"array":  {"items", "items", "prefixItems", "minItems", "maxItems"},
		"string": {"minLength", "maxLength", "pattern", "pattern", "format"},
	}[kind]
	if keywords == nil {
		keywords = []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
	}
	if r.IntN(5) == 0 {
		keywords = []string{"anyOf", "oneOf", "oneOf", "allOf", "enum"}
	}
	switch keyword = r.pick(keywords...); keyword {
	case "properties":
		value = r.members(r.IntN(4), func() (string, string) { return r.name(), inner() })
	case "patternProperties":
		value = r.members(1+r.IntN(2), func() (string, string) { return r.pattern(), inner() })
	case "propertyNames":
		value = r.pick(`{"maxLength":1}`, `{"enum":["a","é","ab"]}`, `{"pattern":`+r.pattern()+`}`)
	case "required":
		value = r.pick("["+r.name()+"]", `["b","a"]`)
	case "additionalProperties", "items":
		value = r.pick("false", inner(), inner())
	case "prefixItems", "anyOf", "oneOf", "allOf":
		value = r.list(1, 3, inner)
	case "enum":
		value = r.list(1, 8, func() string { return r.value(2) })
	case "pattern":
		value = r.pattern()
	case "format":
		value = `"` + r.pick("date", "time", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uri-reference", "uuid", "json-pointer") + `"`
	case "multipleOf":
		value = r.pick("1", "3", "0.25", "0.01", "1.5", "100")
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		value = r.number()
	default:
		value = r.count()
	}
	return keyword, value
}

func (r inventor) document() string {
	return fmt.Sprintf(`{"allOf":[%s],"$defs":{"d":{"anyOf":[{"type":"null"},{"type":"array","maxItems":2,"items":%s}]}}}`, r.schema(3), r.schema(2))
}

func TestRandomLogitsGiveValidAnswersToRandomSchemas(t *testing.T) {
	var compiledSchemas, tried, finished int
	for seed := range *randomSchemas {
		r := inventor{rand.New(rand.NewPCG(uint64(seed), 1))}
		schema := r.document()
		judge, err := validator(schema)
		require.NoError(t, err, schema)
		start, err := testVocabulary().Compile(Schema([]byte(schema)))
		if err != nil && !strings.Contains(err.Error(), "no value fits") {
			require.ErrorContains(t, err, `"oneOf"`, schema)
			continue
		}

		for range 30 {
			value := r.value(2)
			fits := validate(judge, []byte(value)) == nil
			switch {
			case err != nil:
				// Our formats are narrower than the validator's.
				require.False(t, fits && !strings.Contains(schema, "format"), "%s fits %s", value, schema)
			case accepts(start, value):
				require.True(t, fits, "%s accepts %s", schema, value)
			case !strings.ContainsAny(value, "{.e") && !strings.Contains(schema, "format"):
				require.False(t, fits, "%s refuses %s, which has only one spelling", schema, value)
			}
		}
		if err != nil {
			continue
		}
		compiledSchemas++
		for range 3 {
			tried++
			if text, ok := sample(t, r.Rand, start, schema); ok {
				finished++
				requireJSON(t, text, schema)
				require.NoError(t, validate(judge, text), "%s gave %q", schema, text)
			}
		}
	}
	t.Logf("%d schemas compiled, and %d of %d answers finished", compiledSchemas, finished, tried)
	require.Greater(t, compiledSchemas, *randomSchemas/2)
	require.Greater(t, finished, tried*9/10)
}

func FuzzSchema(f *testing.F) {
	for seed := range uint64(8) {
		r := inventor{rand.New(rand.NewPCG(seed, 2))}
		f.Add(r.document(), r.value(2), seed)
	}
	for _, c := range schemaCases {
		f.Add(c.schema, c.accepted[0], uint64(0))
	}
	f.Fuzz(func(t *testing.T, schema, text string, seed uint64) {
		start, err := testVocabulary().Compile(Schema([]byte(schema)))
		if err != nil {
			return
		}
		var answers [][]byte
		if s, ok := start.Feed(text); ok {
			checkedMask(t, s, schema, text)
			if s.MayEnd() {
				answers = append(answers, []byte(text))
			}
		}
		if answer, ok := sample(t, rand.New(rand.NewPCG(seed, 3)), start, schema); ok {
			answers = append(answers, answer)
		}
		// The validator refuses some schemas that we take, and its patterns differ from ECMA-262's in corners.
		judge, err := validator(schema)
		for _, answer := range answers {
			requireJSON(t, answer, schema)
			if err == nil && !strings.Contains(schema, `"pattern`) {
				require.NoError(t, validate(judge, answer), "%q", answer)
			}
		}
	})
}
