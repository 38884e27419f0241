package generate_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
)

type set = map[string]any

func assertAnswers(t *testing.T, g *generate.Generator, answers []answer) {
	t.Helper()
	for _, a := range answers {
		assert.Equal(t, a.Tokens, must(g.Generate(t.Context(), a.greedy())).Tokens)
	}
}

func TestAnAdapterChangesTheAnswerAsInPEFT(t *testing.T) {
	const adapter = "model/testdata/adapters/plain"
	want := records(t, filepath.Join("..", adapter))[0].Answers
	assertAnswers(t, open(t, "generate/testdata/checkpoints/llama", generate.WithFS(os.DirFS("..")), generate.WithAdapter(adapter)), want)
	assert.NotEqual(t, want[0].Tokens, must(open(t, fixture("llama")).Generate(t.Context(), want[0].greedy())).Tokens)

	_, err := generate.Load(filepath.Join("..", adapter))
	assert.ErrorContains(t, err, "give this folder to WithAdapter")
}

func TestALinearRopeReachesPastThePositions(t *testing.T) {
	linear := records(t, fixture("llama"))[2]
	require.Contains(t, linear.Config, "rope_parameters")
	g := open(t, changed(t, changed(t, fixture("llama"), "config.json", linear.Config), "config.json", set{"max_position_embeddings": 200}))
	assert.Equal(t, 400, g.ContextLength())
	assertAnswers(t, g, linear.Answers)
}

func TestGemmasLinearRopeReachesPastThePositions(t *testing.T) {
	linear := set{"max_position_embeddings": 100, "rope_scaling": set{"rope_type": "linear", "factor": 4}}
	assert.Equal(t, 400, open(t, changed(t, fixture("gemma3_text"), "config.json", linear)).ContextLength())
}

func TestADynamicRopeIsThePlainOneUpToThePositions(t *testing.T) {
	g := open(t, changed(t, fixture("llama"), "config.json", set{"rope_scaling": set{"type": "dynamic", "factor": 2}}))
	assert.Equal(t, 800, g.ContextLength())
	assertAnswers(t, g, records(t, fixture("llama"))[0].Answers)
}

// So it is with a dynamic rope, and with a window that only transformers' cache applies.
func TestAnAnswerMayDependOnWhereItsPromptEnded(t *testing.T) {
	for _, r := range records(t, filepath.Join("testdata", "by_prompt")) {
		g := open(t, changed(t, fixture(r.Config["model_type"].(string)), "config.json", r.Config))
		assertAnswers(t, g, r.Answers)
		long := r.Answers[3]
		assert.Positive(t, must(g.Generate(t.Context(), long.greedy())).CachedTokens)
		if r.Config["sliding_window"] != nil {
			assert.InDeltaSlice(t, long.LogProbs, must(g.LogProbs(t.Context(), long.whole())), 1e-4)
		}
	}
}

func TestWithItsCacheOffPythonGivesALlamaNoWindow(t *testing.T) {
	for _, name := range []string{"llama", "gpt2"} {
		g := open(t, changed(t, fixture(name), "config.json", set{"sliding_window": 2, "use_cache": false}))
		assertAnswers(t, g, records(t, fixture(name))[0].Answers)
	}
}

func TestTheWeightsSayWhetherACheckpointGenerates(t *testing.T) {
	for _, class := range []string{"Qwen2ForChat", "Qwen2Model", "Qwen2ForSequenceClassification"} {
		g := open(t, changed(t, fixture("qwen2"), "config.json", set{"architectures": []string{class}}))
		assertAnswers(t, g, records(t, fixture("qwen2"))[0].Answers[:1])
	}
	for name, want := range map[string]string{"gpt2_classifier": "is a model ForSequenceClassification", "gemma3_embedder": "cannot generate text"} {
		_, err := generate.Load(filepath.Join("..", "pipeline", "testdata", name))
		assert.ErrorContains(t, err, want)
	}
}

func TestWithoutAGenerationConfigTheTextModelsSectionApplies(t *testing.T) {
	dir := changed(t, filepath.Join("..", "pipeline", "testdata", "gemma3_whole"), "config.json", set{"max_new_tokens": 3})
	require.NoError(t, os.Remove(filepath.Join(dir, "generation_config.json")))
	assert.Len(t, must(open(t, dir).Generate(t.Context(), generate.Request{Tokens: []int{5}, IgnoreEnd: true})).Tokens, 3)
}
