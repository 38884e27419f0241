package calls

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/decode/grammar"
)

var (
	tools = []Tool{{Name: "f", Parameters: json.RawMessage(`{"properties": {"a": {"type": "string"}, "b": {"type": "boolean"}, "c": {}}}`)}}
	made  = []Call{{Name: "f", Arguments: json.RawMessage(`{"a": "x\ny", "b": false, "c": [1.50]}`)}, {Name: "f", Arguments: json.RawMessage(`{"c": 7}`)}}
)

// offered returns a format's offer of the tools, its grammar, and as many of the calls as it can have, with their text.
func offered(t testing.TB, f *Format) (*Offer, grammar.State, []Call, string) {
	o, err := f.Offer(tools)
	require.NoError(t, err)
	start, err := grammar.NewVocabulary(nil).Compile(o.Rule(true, grammar.Literal))
	require.NoError(t, err)
	calls := made
	if f.Between == "" {
		calls = made[:1]
	}
	var text strings.Builder
	f.Write(calls, func(part string, _ bool) { text.WriteString(part) })
	return o, start, calls, text.String()
}

var everyFormat = append(slices.Clone(formats), LFM2.Otherwise)

func TestWhatAFormatWritesItAllowsAndReads(t *testing.T) {
	for _, f := range everyFormat {
		o, start, calls, text := offered(t, f)
		end, ok := start.Feed(text)
		require.True(t, ok && end.MayEnd(), text)
		read, err := o.Read(text)
		require.NoError(t, err)
		assert.Equal(t, calls, read)
	}
}

func TestFieldsAreRefusedWhereTheyCouldBreakTheSchema(t *testing.T) {
	for _, schema := range []string{
		`{}`,
		`{"type": "array", "properties": {}}`,
		`{"properties": {"a": {}}, "required": ["b"]}`,
		`{"properties": {"a": {}}, "minProperties": 1}`,
		`{"properties": {"a": {"$ref": "#"}}}`,
		`{"properties": {"a b": {}}}`,
		`{"properties": {"a": {}}, "additionalProperties": true}`,
	} {
		_, err := Qwen35.Offer([]Tool{{Name: "f", Parameters: json.RawMessage(schema)}})
		assert.Error(t, err, schema)
	}
}

func TestOnlyASchemaThatAsksForOtherArgumentsGetsThem(t *testing.T) {
	for schema, want := range map[string]bool{
		`{"properties": {"href": {}}}`:                            false,
		`{"properties": {}}`:                                      false,
		`{"type": "object"}`:                                      true,
		`{"properties": {"a": {}}, "required": ["b"]}`:            true,
		`{"properties": {"a": {}}, "additionalProperties": true}`: true,
	} {
		o, err := Mistral.Offer([]Tool{{Name: "f", Parameters: json.RawMessage(schema)}})
		require.NoError(t, err)
		start, err := grammar.NewVocabulary(nil).Compile(o.Rule(false, grammar.Literal))
		require.NoError(t, err)
		_, ok := start.Feed(`[TOOL_CALLS]f[ARGS]{"b": 1}`)
		assert.Equal(t, want, ok, schema)
	}
}

func TestManyToolsCanBeOffered(t *testing.T) {
	var properties []string
	for i := range 12 {
		properties = append(properties, fmt.Sprintf(`"p%d": {"type": "%s"}`, i, []string{"string", "integer", "array"}[i%3]))
	}
	var many []Tool
	for i := range 128 {
		many = append(many, Tool{Name: fmt.Sprint("f", i), Parameters: fmt.Appendf(nil, `{"properties": {"q%d": {}, %s}}`, i, strings.Join(properties, ","))})
	}
	for _, f := range []*Format{Hermes, Qwen35, LFM2} {
		o, err := f.Offer(many)
		require.NoError(t, err)
		_, err = grammar.NewVocabulary(nil).Compile(o.Rule(true, grammar.Literal))
		assert.NoError(t, err)
	}
}

func FuzzWhatIsAllowedCanBeRead(f *testing.F) {
	var offers []*Offer
	var starts []grammar.State
	for _, format := range everyFormat {
		o, start, _, text := offered(f, format)
		offers, starts = append(offers, o), append(starts, start)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for i, o := range offers {
			read, err := o.Read(text)
			if end, ok := starts[i].Feed(text); ok && end.MayEnd() {
				require.NoError(t, err)
				require.NotEmpty(t, read)
			}
		}
	})
}
