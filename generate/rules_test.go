package generate_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/tokenizer"
)

// withSettings copies the llama checkpoint, with a whole generation_config.json or none.
func withSettings(t *testing.T, generation, config map[string]any) string {
	dir := changed(t, fixture("llama"), "config.json", config)
	file := filepath.Join(dir, "generation_config.json")
	require.NoError(t, os.Remove(file))
	if generation != nil {
		require.NoError(t, os.WriteFile(file, must(json.Marshal(generation)), 0o600))
	}
	return dir
}

// The fixture comes from scripts/fixtures/generation_settings.py.
func TestTheCheckpointsSettingsApplyAsInTransformers(t *testing.T) {
	var cases []struct {
		Generation, Config map[string]any
		Request            generate.Request
		Want               []int
	}
	require.NoError(t, json.Unmarshal(must(os.ReadFile("testdata/settings.json")), &cases))
	require.NotEmpty(t, cases)
	for _, c := range cases {
		result, err := open(t, withSettings(t, c.Generation, c.Config)).Generate(t.Context(), c.Request)
		require.NoError(t, err)
		assert.Equal(t, c.Want, result.Tokens, "%v, and in config.json %v", c.Generation, c.Config)
	}
}

func TestTheCheckpointsLimitsAndStopStringsEndAnAnswer(t *testing.T) {
	ask := func(settings set, r generate.Request) (generate.Result, error) {
		r.Prompt = "Once"
		return open(t, withSettings(t, settings, nil)).Generate(t.Context(), r)
	}
	v := must(tokenizer.Load(fixture("llama")))
	letter := func(s string) int { return must(v.Encode(s)).IDs[0] }
	says := []any{[]any{[]int{letter("a")}, 50.0}, []any{[]int{letter("a"), letter("b")}, 99.0}}

	result := must(ask(set{"sequence_bias": says, "stop_strings": "ba"}, generate.Request{MaxTokens: 6}))
	assert.Equal(t, []any{"a", generate.ReasonStop}, []any{result.Text, result.Reason})
	result = must(ask(set{"sequence_bias": says, "stop_strings": "ba"}, generate.Request{MaxTokens: 6, Stop: []string{"x"}}))
	assert.Equal(t, "ababab", result.Text)
	result = must(ask(set{"sequence_bias": []any{[]any{[]int{letter("<|start|>")}, 50.0}}, "stop_strings": []string{"<|start|>"}}, generate.Request{}))
	assert.Equal(t, []any{1, generate.ReasonStop}, []any{len(result.Tokens), result.Reason})

	result = must(ask(set{"sequence_bias": says, "eos_token_id": 258, "forced_eos_token_id": 258}, generate.Request{MaxTokens: 3}))
	assert.Equal(t, []any{"ab", generate.ReasonLength}, []any{result.Text, result.Reason}, "a forced end is a cut")
	_, err := ask(set{"max_length": 4}, generate.Request{})
	assert.ErrorIs(t, err, generate.ErrTooLong)
	assert.ErrorContains(t, err, "max_length")
}

func TestSettingsAsPeopleSaveThemLoad(t *testing.T) {
	for _, text := range []string{
		`{"do_sample": true, "eos_token_id": [151645, 151643], "pad_token_id": -1, "temperature": 0.7, "top_k": 20, "max_length": 4096}`,
		`{"_from_model_config": true, "cache_implementation": "hybrid", "chat_format": "chatml"}`,
		`{"eos_token_id": null, "num_beams": 1, "max_time": null, "token_healing": false, "exponential_decay_length_penalty": null}`,
		`{"max_length": 1000000000000000019884624838656}`,
		`{"max_new_tokens": 9223372036854775807}`,
	} {
		var settings set
		require.NoError(t, json.Unmarshal([]byte(text), &settings))
		g := open(t, withSettings(t, settings, nil))
		result, err := g.Generate(t.Context(), generate.Request{Tokens: make([]int, g.ContextLength()-3)})
		require.NoError(t, err, text)
		assert.Len(t, result.Tokens, 3, text)
	}
}

func TestASettingThatWeLackOrThatIsWrongIsAnError(t *testing.T) {
	for name, value := range map[string]any{
		"early_stopping": "soon", "length_penalty": "long", "penalty_alpha": 0.6, "guidance_scale": 1.5, "dola_layers": "high", "token_healing": true, "max_time": 5,
		"force_words_ids": [][]int{{1}}, "watermarking_config": map[string]any{}, "cache_implementation": "quantized",
		"bad_words_ids": [][]int{{262}}, "sequence_bias": []any{[]any{[]int{}, 1.0}}, "forced_eos_token_id": -1,
		"suppress_tokens": "all", "max_length": -1, "stop_strings": "",
	} {
		settings := map[string]any{name: value}
		for file, dir := range map[string]string{"generation_config.json": withSettings(t, settings, nil), " config.json": withSettings(t, nil, settings)} {
			_, err := generate.Load(dir)
			assert.ErrorContains(t, err, name)
			assert.ErrorContains(t, err, file)
		}
	}
}
