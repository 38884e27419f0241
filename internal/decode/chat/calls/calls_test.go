package calls

import (
	"encoding/json"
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
