package generate_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/generate"
)

func TestForcedTextTakesNoStepsOfItsOwn(t *testing.T) {
	g := open(t, fixture("llama"))
	choices := []string{"a long start, then 1 and a long end", "a long start, then 2 and a long end"}
	result := must(g.Generate(t.Context(), generate.Request{Prompt: "On", Choices: choices}))
	assert.Contains(t, choices, result.Text)
	assert.Equal(t, generate.ReasonEnd, result.Reason)
	assert.LessOrEqual(t, g.Stats().Steps, int64(3), "one for a space that may come first, and one for the number")
}

func TestALimitCutsForcedTextButNotAWholeAnswer(t *testing.T) {
	g, r := open(t, fixture("llama")), generate.Request{Prompt: "On", Choices: []string{"some forced text"}}
	whole := must(g.Generate(t.Context(), r))
	for r.MaxTokens = 1; r.MaxTokens < len(whole.Tokens); r.MaxTokens++ {
		cut := must(g.Generate(t.Context(), r))
		assert.Equal(t, whole.Tokens[:r.MaxTokens], cut.Tokens)
		assert.Equal(t, generate.ReasonLength, cut.Reason)
	}
	assert.Equal(t, whole, must(g.Generate(t.Context(), r)))
}

func TestTheCheckpointsBansGiveWayToASchema(t *testing.T) {
	schema := json.RawMessage(`{"type": "array", "items": {"enum": [11, 12]}, "minItems": 9, "maxItems": 9}`)
	for _, settings := range []set{
		{"no_repeat_ngram_size": 1}, {"no_repeat_ngram_size": 1, "remove_invalid_values": true}, {"min_new_tokens": 300}, {"stop_strings": []string{"1"}},
	} {
		settings["eos_token_id"] = 258
		g := open(t, withSettings(t, settings, nil))
		for _, temperature := range []float64{0, 1} {
			result := must(g.Generate(t.Context(), generate.Request{Prompt: "On", Schema: schema, Temperature: temperature, Seed: 1}))
			var numbers []int
			assert.NoError(t, json.Unmarshal([]byte(result.Text), &numbers), settings)
			assert.Len(t, numbers, 9)
			assert.Equal(t, generate.ReasonEnd, result.Reason)
		}
	}
}
