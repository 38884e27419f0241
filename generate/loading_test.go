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

func TestADynamicRopeIsThePlainOneAsFarAsItReaches(t *testing.T) {
	g := open(t, changed(t, fixture("llama"), "config.json", set{"rope_scaling": set{"type": "dynamic", "factor": 2}}))
	assert.Equal(t, 400, g.ContextLength())
	assertAnswers(t, g, records(t, fixture("llama"))[0].Answers)
}

// transformers' cache applies the window, so a Llama continues a short prompt as a Mistral does.
func TestALlamaWithAWindowInItsConfigForgetsAsPythonDoes(t *testing.T) {
	answers := records(t, fixture("mistral"))[0].Answers
	g := open(t, changed(t, fixture("mistral"), "config.json", set{"model_type": "llama"}))
	assertAnswers(t, g, answers[:2])
	require.Greater(t, len(answers[1].whole()), 70)
	_, err := g.Generate(t.Context(), answers[2].greedy())
	require.ErrorIs(t, err, generate.ErrTooLong)
	assert.ErrorContains(t, err, "sliding_window of 70")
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
