package grammar

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each text in refused is no start of any answer.
var schemaCases = []struct {
	name, schema      string
	accepted, refused []string
}{
	{"anything", `true`,
		[]string{`{"a": [1, -2.5e-3, "x", null, {}], "b":true}`, "[\n    1,\n\t2\n]", `0`},
		[]string{` 1`, `1 `, `01`, `1.e`, `+`, `[1,]`, `{"a" `, `{"a":1 ,`, `{"a":1,}`, `[,`, `{1`, `NaN`, `[  `, "[\n\n\n", "{\"a\":\n"}},
	{"strings are UTF-8", `{"type":"string"}`,
		[]string{`"é😀"`, `"\ud83d\ude00\u0041\/\n"`, "\"\x7f\u2028\""},
		[]string{"\"\n", "\"\x80", "\"\xc0", "\"\xe0\x80", "\"\xed\xa0", "\"\xf4\x90", "\"\xc3\"", `"\x`, `"\udc`, `"\ud83d"`, `"\ud83d\u0`, `"\ud83d\ud8`}},
	{"lengths count code points", `{"type":"string","minLength":2,"maxLength":2}`,
		[]string{`"😀é"`, `"\ud83d\ude00\n"`},
		[]string{`"😀"`, `"\ud83d\ude00"`, `"abc`, `"ab\`, "\"ab\xc3"}},
	{"a pattern sees through escapes", `{"type":"string","pattern":"^[é\"\\n]-$"}`,
		[]string{`"é-"`, `"\u00E9-"`, `"\"-"`, `"\n-"`},
		[]string{`"\u00e8`, `"\u01`, `"\\`, `"é\`, "\"\xc4", `"é"`}},
	{"a pattern and lengths together", `{"type":"string","pattern":"^(a|b{4}|(cc)+)$","minLength":3,"maxLength":5}`,
		[]string{`"bbbb"`, `"cccc"`},
		[]string{`"a`, `"cc"`, `"ccccc`}},
	{"a format", `{"type":"string","format":"date"}`, []string{`"2024-02-29"`}, []string{`"2023-02-29`, `"2024-13`}},
	{"an encoding", `{"type":"string","contentEncoding":"base64","contentMediaType":"application/json"}`, []string{`"e30="`}, []string{`"e3"`, `"%`}},
	{"an integer fits int64", `{"type":"integer"}`,
		[]string{`9223372036854775807`, `-9223372036854775808`},
		[]string{`9223372036854775808`, `-9223372036854775809`, `1.`, `1e`, `-0`}},
	{"unless its bounds say otherwise", `{"type":"integer","minimum":0,"maximum":18446744073709551615}`,
		[]string{`18446744073709551615`}, []string{`18446744073709551616`, `-`}},
	{"a number fits float64", `{"type":"number"}`,
		[]string{`1.7e308`, `1E-07`},
		[]string{`1.8e308`, `1e-999`, `1e0000`, strings.Repeat("1", 25), "0." + strings.Repeat("0", 25)}},
	{"an exclusive bound holds after rounding", `{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":1}`,
		[]string{`0.9999999999999999`, `0.5e-10`},
		[]string{`0.99999999999999999`, `1`, `0.5e1`, `-`, "0." + strings.Repeat("0", 24)}},
	{"tiny and huge bounds", `{"anyOf":[{"type":"number","minimum":1e-30,"maximum":2e-30},{"type":"integer","minimum":1e30}]}`,
		[]string{"0." + strings.Repeat("0", 29) + "15", "2" + strings.Repeat("0", 30)}, []string{"0.1", "-"}},
	{"draft 4's bounds", `{"type":"integer","minimum":1,"exclusiveMinimum":true,"maximum":3,"exclusiveMaximum":false}`,
		[]string{`2`, `3`}, []string{`1`, `4`}},
	{"a number's format", `{"type":"integer","format":"uint8"}`, []string{`255`}, []string{`256`, `-`}},
	{"a number's format holds against wider bounds and in an enum", `{"anyOf":[{"type":"integer","format":"int64","minimum":5,"maximum":1e30},{"enum":[-1,-200],"format":"int8"}]}`,
		[]string{`9223372036854775807`, `-1`}, []string{`9223372036854775808`, `-2`}},
	{"zod's formats name its patterns", `{"type":"string","format":"ends_with","allOf":[{"pattern":"^a.*"},{"pattern":".*b$"}]}`,
		[]string{`"a-b"`}, []string{`"b`, `"a"`}},
	{"Gemini's format names its enum", `{"type":"string","format":"enum","enum":["a"]}`, []string{`"a"`}, []string{`"b`}},
	{"pydantic's formats", `{"type":"array","prefixItems":[{"type":"string","format":"uuid7"},{"type":"string","format":"ipvanyaddress"}]}`,
		[]string{`["123e4567-e89b-72d3-a456-426614174000","::1"]`}, []string{`["123e4567-e89b-4`}},
	{"pydantic's decimals", `{"type":"string","pattern":"^(?!^[-+.]*$)[+-]?0*(?:\\d{0,3}|(?=[\\d.]{1,6}0*$)\\d{0,3}\\.\\d{0,2}0*$)"}`,
		[]string{`"123.45"`}, []string{`"+."`, `""`}},
	{"multiples", `{"type":"number","multipleOf":0.25,"maximum":1}`, []string{`0.75`, `-3.50`}, []string{`0.3`, `0.251`, `1e`}},
	{"an enum is narrowed by the rest", `{"type":["integer","string","object"],"enum":[1.0,1.5,12,"<a>","long",null,{"b":[1],"a":2}],"maxLength":3}`,
		[]string{`1`, `12`, `"<a>"`, `{"b": [1], "a": 2}`},
		[]string{`1.`, `"l`, `n`, `{}`, `{"b":[]`, `{"b":[1],"a":2,`}},
	{"no required property is passed over", `{"type":"object","properties":{"z":{},"y":{},"x":{},"no":false},"required":["y","w"],"additionalProperties":{"type":"null"}}`,
		[]string{`{"z":1,"y":1,"x":1,"w":null,"v":null}`, `{"y":1,"w":null}`},
		[]string{`{}`, `{"x`, `{"y":1,"v`, `{"y":1}`, `{"y":1,"w":1`, `{"y":1,"w":null,"no"`}},
	{"an optional property may come late", `{"type":"object","required":["owner","repo"],
		"properties":{"after":{"type":"string"},"owner":{"type":"string"},"page":{"type":"integer"},"repo":{"type":"string"}}}`,
		[]string{`{"owner":"a","repo":"b","page":2,"after":"c"}`, `{"owner":"a","after":"c","repo":"b","x":1,"page":2}`},
		[]string{`{"owner":"a","repo":"b","page":"`, `{"owner":"a","page":2,"repo":"b","page"`, `{"after":"c","a`, `{"owner":"a","o`}},
	{"no other key is a listed one in another case, which Go would read into its field", `{"type":"object","properties":{"aB":{"type":"null"},"Ék":false}}`,
		[]string{`{"aB":null,"Abc":1,"c":1,"C":1}`},
		[]string{`{"ab"`, `{"aB":null,"AB"`, `{"\u0041b"`, "{\"é\u212a\""}},
	{"no key comes twice, however it is spelled", `{"type":"object","properties":{"é":{"type":"null"}}}`,
		[]string{`{"é":null,"a":1,"aa":{"a":1}}`},
		[]string{`{"\u00e9"`, `{"é":1`, `{"é":null,"é"`, `{"a":1,"\u0061"`, `{"é":null,"a":1,"é"`, `{"/":1,"\/"`}},
	{"names may run out", `{"type":"object","patternProperties":{"^(a|é|ê|ab)$":{"const":1}},"additionalProperties":false}`,
		[]string{`{"ab":1,"é":1,"a":1,"\u00ea":1}`},
		[]string{`{"ab":1,"a":1,"a`, "{\"é\":1,\"ê\":1,\"\xc3", `{"é":1,"ê":1,"\`, `{"ab":1,"é":1,"a":1,"ê":1,`}},
	{"a property fits every pattern that it matches", `{"properties":{"ab":{"type":"integer"}},"patternProperties":{"^a":{"minimum":5},"b$":{"maximum":5}}}`,
		[]string{`{"ab":5,"a":6,"b":4,"axb":5}`}, []string{`{"ab":6`, `{"b":6`, `{"a":4}`}},
	{"counts of properties", `{"type":"object","properties":{"a":{},"b":{},"c":{}},"required":["c"],"additionalProperties":false,"minProperties":2,"maxProperties":2}`,
		[]string{`{"a":1,"c":1}`, `{"b":1,"c":1}`, `{"c":1,"a":1}`}, []string{`{"c":1}`, `{"a":1,"b`, `{"c":1,"a":1,`}},
	{"additionalItems beside prefixItems", `{"prefixItems":[{}],"additionalItems":false}`, []string{`[1]`}, []string{`[1,`}},
	{"items", `{"type":"array","prefixItems":[{"const":1},{"const":2}],"items":{"type":"null"},"minItems":1,"maxItems":3}`,
		[]string{`[1]`, `[1, 2, null]`}, []string{`[]`, `[2`, `[1,2,null,`}},
	{"draft 7's tuples and references", `{"$schema":"http://json-schema.org/draft-07/schema#","items":[{"$ref":"#/definitions/a~1b%20c"}],"additionalItems":false,"definitions":{"a/b c":{"const":1}}}`,
		[]string{`[1]`}, []string{`[2`, `[1,`}},
	{"a reference starts from the nearest $id", `{"$ref":"inner","$defs":{"a":{"const":1},"b":{"$id":"inner","$ref":"#/$defs/a","$defs":{"a":{"const":2}}}}}`,
		[]string{`2`}, []string{`1`}},
	{"what cannot end is left out", `{"type":"object","properties":{"a":{"$ref":"#/$defs/endless"},"b":{"$ref":"#"}},"additionalProperties":false,
		"$defs":{"endless":{"type":"array","minItems":1,"items":{"$ref":"#/$defs/endless"}}}}`,
		[]string{`{"b":{"b":{}}}`}, []string{`{"a`}},
	{"allOf", `{"allOf":[{"properties":{"a":{"minimum":2}},"required":["a"]},{"type":"object","properties":{"b":{},"a":{"type":"integer","maximum":3}},"additionalProperties":false}]}`,
		[]string{`{"a":2,"b":0}`}, []string{`{"a":1`, `{"a":4`, `{"a":2,"c`, `1`}},
	{"oneOf leaves out a type that fits two branches", `{"oneOf":[{"properties":{"k":{"const":1}},"required":["k"]},{"properties":{"k":{"const":2}}}]}`,
		[]string{`{"k":1}`, `{"k":2}`, `{}`}, []string{`n`, `1`, `"`, `[`}},
	{"a keyword for another type, or one of no draft, is no constraint", `{"type":"null","uniqueItems":true,"x-order":1,"$defs":{"unused":{"if":{}}}}`,
		[]string{`null`}, []string{`[`}},
	{"jsonschema-go", `{"type":"object","properties":{"n":{"type":"integer","minimum":0,"maximum":255},"tags":{"type":["null","array"],"items":{"type":"string"}}},
		"required":["n","tags"],"additionalProperties":{"not":{}}}`,
		[]string{`{"n": 255, "tags": null}`, `{"n":0,"tags":["a"]}`}, []string{`{"n":256`, `{"n":1,"tags":null,`}},
	{"pydantic", `{"$defs":{"Cat":{"properties":{"kind":{"const":"cat","default":"cat","type":"string"}},"title":"Cat","type":"object"},
		"Dog":{"properties":{"kind":{"const":"dog","default":"dog","type":"string"},"age":{"anyOf":[{"exclusiveMinimum":0,"type":"integer"},{"type":"null"}],"default":null}},"type":"object"}},
		"properties":{"pet":{"discriminator":{"mapping":{"cat":"#/$defs/Cat","dog":"#/$defs/Dog"},"propertyName":"kind"},"oneOf":[{"$ref":"#/$defs/Cat"},{"$ref":"#/$defs/Dog"}]},
		"price":{"anyOf":[{"type":"number"},{"pattern":"^(?!^[-+.]*$)[+-]?0*\\d*\\.?\\d*$","type":"string"}]}},"required":["pet"],"type":"object"}`,
		[]string{`{"pet":{"kind":"dog","age":3},"price":"1.50"}`}, []string{`{"pet":{}`, `{"pet":{"kind":"dog","age":0`, `{"pet":{"kind":"cat"},"price":"+."`}},
}

func TestSchemasAcceptJustWhatFits(t *testing.T) {
	for _, c := range schemaCases {
		t.Run(c.name, func(t *testing.T) {
			start := compiled(t, Schema([]byte(c.schema)))
			for _, text := range c.accepted {
				assert.True(t, accepts(start, text), text)
			}
			for _, text := range c.refused {
				_, ok := start.Feed(text)
				assert.False(t, ok, text)
			}
			checked := map[string]bool{}
			for _, text := range slices.Concat(c.accepted, c.refused) {
				for s, i, ok := start, 0, true; ok && i < len(text); i++ {
					if !checked[text[:i]] {
						checked[text[:i]] = true
						checkedMask(t, s, text[:i])
					}
					s, ok = s.Feed(text[i : i+1])
				}
			}
		})
	}
}

// joined writes a format, whose one verb is an index, some times with commas between.
func joined(times int, format string) string {
	parts := make([]string, times)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, ",")
}

func TestBadSchemasAreErrorsThatNameTheCause(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":`:                                          "schema: it is not valid JSON",
		`{} {}`:                                             "not valid JSON",
		"{\"const\":\"\xff\"}":                              "not valid UTF-8",
		`{"type":"a","type":"b"}`:                           `#: "type" is given twice`,
		`{"items":3}`:                                       "#/items: a schema must be an object, true or false",
		`{"type":"int"}`:                                    `#: "type" must be "object"`,
		`{"required":true}`:                                 `"required" must be a list of names`,
		`{"maxLength":-1}`:                                  `"maxLength" must be a whole number`,
		`{"multipleOf":0}`:                                  `"multipleOf" must be above 0`,
		`{"minimum":1e999999999}`:                           "#/minimum: the number 1e999999999",
		`{"$ref":"#/$defs/gone"}`:                           `"$ref" points at "#/$defs/gone"`,
		`{"$ref":"other.json"}`:                             `"$ref" points at "other.json"`,
		`{"anyOf":[{"$ref":"#"}]}`:                          "leads back here",
		`{"format":"credit-card"}`:                          `#: "format" "credit-card" is not supported`,
		`{"items":{"pattern":"("}}`:                         `#/items: "pattern" "(": missing closing )`,
		`{"not":{"type":"null"}}`:                           `#: "not" is not supported`,
		`{"if":{},"then":false}`:                            `"if" is not supported`,
		`{"contains":{}}`:                                   `"contains" is not supported`,
		`{"dependencies":{"a":[]}}`:                         `"dependencies" is not supported`,
		`{"unevaluatedItems":false}`:                        `"unevaluatedItems" is not supported`,
		`{"$dynamicRef":"#a"}`:                              `"$dynamicRef" is not supported`,
		`{"enum":[[1,1]],"uniqueItems":true}`:               `"uniqueItems" is not supported`,
		`{"properties":{"a/b":{"uniqueItems":true}}}`:       `schema: #/properties/a~1b: "uniqueItems" is not supported`,
		`{"oneOf":[{"type":"integer"},{"type":"number"}]}`:  `an integer fits two branches of "oneOf"`,
		`{"oneOf":[{"required":["a"]},{"required":["b"]}]}`: `may fit both branch 0 and branch 1 of "oneOf"`,
		`{"type":"string","oneOf":[{"format":"date"},{"format":"ipv4"}]}`: "may fit both",

		`{"$schema":"http://json-schema.org/draft-07/schema#","contentMediaType":"application/json"}`: `"contentMediaType" is not supported`,

		`{"$schema":"https://json-schema.org/draft/2019-09/schema","prefixItems":[{}],"items":false}`: `"prefixItems" is not in the draft`,

		`{"format":"regex","pattern":"a"}`:                `"format" "regex" is not supported`,
		`{"pattern":"\\p{Emoji}"}`:                        `\p{Emoji} is not supported`,
		`{"items":{"propertyNames":{"maxLength":30000}}}`: "#/items: it needs an automaton of over 20000 states",

		`{"type":"object","required":["a"],"properties":{"a":{"type":"object","required":["b"],"properties":{"b":{"type":"integer","enum":["1"]}}}}}`: `no value fits the required property "a.b"`,

		`false`:       "no value fits",
		`{"enum":[]}`: "no value fits",
		`{"type":"integer","minimum":0.1,"maximum":0.9}`:                         "no value fits",
		`{"type":"string","pattern":"^(aa)+$","minLength":3,"maxLength":3}`:      "no value fits",
		`{"type":"object","required":["a"],"additionalProperties":false}`:        "no value fits",
		`{"type":"object","required":["a"],"properties":{"a":{"$ref":"#"}}}`:     "no value fits",
		`{"type":"object","propertyNames":{"enum":["a","b"]},"minProperties":3}`: "no value fits",
	} {
		_, err := testVocabulary().Compile(Schema([]byte(schema)))
		assert.ErrorContains(t, err, want, schema)
	}
}

func TestOneOfNeedsBranchesThatExcludeEachOther(t *testing.T) {
	for _, c := range []struct{ kind, first, apart, overlapping string }{
		{"number", `{"maximum":5}`, `{"exclusiveMinimum":5}`, `{"minimum":5}`},
		{"number", `{"enum":[1,2]}`, `{"minimum":3}`, `{"const":2.0}`},
		{"boolean", `{"const":true}`, `{"const":false}`, `{"enum":[false,true]}`},
		{"string", `{"pattern":"^a"}`, `{"pattern":"^b"}`, `{"pattern":"b$"}`},
		{"string", `{"const":"ab"}`, `{"maxLength":1}`, `{"maxLength":2}`},
		{"array", `{"items":{"const":1}}`, `{"items":{"const":2},"minItems":1}`, `{"items":{"const":2}}`},
		{"object", `{"properties":{"k":{"const":1}}}`, `{"properties":{"k":{"const":2}},"required":["k"]}`, `{"properties":{"k":{"const":2}}}`},
		{"object", `{"required":["a"]}`, `{"additionalProperties":false}`, `{"patternProperties":{"a":{}},"additionalProperties":false}`},
	} {
		schema := func(second string) Rule {
			return Schema(fmt.Appendf(nil, `{"type":%q,"oneOf":[%s,%s]}`, c.kind, c.first, second))
		}
		compiled(t, schema(c.apart))
		_, err := testVocabulary().Compile(schema(c.overlapping))
		assert.ErrorContains(t, err, "may fit both", "%s and %s", c.first, c.overlapping)
	}
}

func TestSchemasPastALimitAreRefused(t *testing.T) {
	for _, c := range []struct{ want, schema string }{
		{"the limit is 2097152", `{"description":"` + strings.Repeat("a", MaxBytes) + `"}`},
		{"nests more than 200 deep", strings.Repeat(`{"items":`, 200) + "{}" + strings.Repeat("}", 200)},
		{"more than 2000 ways", `{"allOf":[` + joined(40, `{"anyOf":[{"minimum":%d},{"maxLength":3}]}`) + `]}`},
		{"over 20000 states", `{"pattern":"a[ab]{20}$"}`},
		{"at most 1000", `{"pattern":"(a{1000}){1000}"}`},
		{"too complex", `{"pattern":"^a+$","minLength":100000000}`},
		{"over 128 patterns", `{"anyOf":[` + joined(129, `{"properties":{"a":{"pattern":"%d"}}}`) + `]}`},
	} {
		_, err := testVocabulary().Compile(Schema([]byte(c.schema)))
		assert.ErrorContains(t, err, c.want)
	}
}

func TestAnErrorIsMadeOnceAndIsShort(t *testing.T) {
	schema := `{"properties":{"` + strings.Repeat("a", 100_000) + `":{"allOf":[` + joined(300, `{"if":%d}`) + `]}}}`
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := NewVocabulary(nil).Compile(Schema([]byte(schema)))
	runtime.ReadMemStats(&after)
	require.ErrorContains(t, err, `/allOf/0: "if" is not supported`)
	assert.Less(t, len(err.Error()), 300)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(300*100_000), "the path is written out for each keyword")
}

func TestNestedAlternativesDoNotMultiply(t *testing.T) {
	start := compiled(t, Schema([]byte(`{"anyOf":[{"type":"array","items":{"$ref":"#"}},{"type":"array","items":{"$ref":"#"},"maxItems":1}]}`)))
	s := after(t, start, strings.Repeat("[", 100))
	require.Len(t, s.threads, 2)
	s = after(t, s, strings.Repeat("]", 50))
	require.Len(t, s.threads, 2)
	require.True(t, after(t, s, strings.Repeat("]", 50)).MustEnd())
}
