//go:build models

package generate_test

import (
	"math"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/tokenizer"
)

func TestPublishedCheckpointsMatchTransformers(t *testing.T) {
	for _, name := range []string{"HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"} {
		t.Run(path.Base(name), func(t *testing.T) {
			dir := must(hub.Fetch(t.Context(), name))
			want := records(t, testenv.Models(t, "export/generation", strings.Split(name, "/")...))
			matchPython(t, dir, want[0].Answers, 1e-3)
		})
	}
}

// perplexity scores some prose that no model knows by heart, in one piece.
func perplexity(t *testing.T, name string, precision model.Precision) float64 {
	dir := must(hub.Fetch(t.Context(), name))
	prose := must(os.ReadFile("testdata/prose.txt"))
	tokens := must(must(tokenizer.Load(dir)).Encode(string(prose))).IDs
	var sum float64
	for _, score := range must(open(t, dir, generate.WithPrecision(precision)).LogProbs(t.Context(), tokens)) {
		sum -= float64(score)
	}
	return math.Exp(sum / float64(len(tokens)-1))
}

// GPT-2's output layer reads features that are 500 times the rest.
func TestRoundedWeightsKeepThePerplexityOfProse(t *testing.T) {
	for _, name := range []string{"HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"} {
		t.Run(path.Base(name), func(t *testing.T) {
			exact := perplexity(t, name, model.AsExported)
			assert.Greater(t, exact, 10.0, "rounding barely shows on a text that the model knows by heart")
			for precision, most := range map[model.Precision]float64{model.Int8: 1.02, model.Int4: 1.08} {
				ratio := perplexity(t, name, precision) / exact
				t.Logf("%s: %.3f times float32's %.1f", precision, ratio, exact)
				assert.Less(t, ratio, most, precision)
			}
		})
	}
}
