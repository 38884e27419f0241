//go:build models

package generate_test

import (
	"math"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
)

func TestPublishedEncoderDecodersMatchTransformers(t *testing.T) {
	for _, name := range []string{"google-t5/t5-small", "google/flan-t5-small"} {
		t.Run(path.Base(name), func(t *testing.T) { matchPublished(t, name) })
	}
}

// matchPublished holds float32 to Python's answers, and the other precisions to the chances of their tokens. T5's features
// reach 100,000, which float16 cannot hold. The limits are those on a decoder's perplexity, for a mean of errors that may cancel there.
func matchPublished(t *testing.T, name string) {
	dir := must(hub.Fetch(t.Context(), name))
	answers := records(t, testenv.Models(t, "export/translation", strings.Split(name, "/")...))[0].Answers
	matchTranslations(t, open(t, dir), answers, 1e-3)
	for precision, most := range map[model.Precision]float64{model.BFloat16: 0.02, model.Int8: 0.04, model.Int4: 0.16} {
		if !native.HasKernels(tensor.Precision(precision)) {
			t.Logf("this CPU has no %s", precision)
			continue
		}
		g := open(t, dir, generate.WithPrecision(precision))
		var sum, count float64
		for _, a := range answers {
			scores := must(g.Generate(t.Context(), a.ofSource())).LogProbs
			for i := 0; i < min(len(scores), len(a.Tokens)) && scores[i].Token == a.Tokens[i]; i++ {
				sum, count = sum+math.Abs(float64(scores[i].LogProb-a.LogProbs[i])), count+1
			}
		}
		t.Logf("%s: off by %.4f, over the %.0f tokens before the answers part", precision, sum/count, count)
		assert.Less(t, sum/count, most, precision)
		assert.Greater(t, count, 20.0, precision)
	}
}
