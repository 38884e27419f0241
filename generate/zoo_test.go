//go:build models && zoo

package generate_test

import (
	"path"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/model"
)

// The limits are llama.cpp's perplexities on the same tokens, from the Q4_K_M files that the benchmark makes.
func TestInt4IsAsAccurateAsQ4KM(t *testing.T) {
	for name, most := range map[string]float64{"HuggingFaceTB/SmolLM2-360M-Instruct": 30.32, "HuggingFaceTB/SmolLM2-1.7B-Instruct": 19.99} {
		t.Run(path.Base(name), func(t *testing.T) {
			got := perplexity(t, name, model.Int4)
			t.Logf("%.3f, where Q4_K_M has %.3f", got, most)
			assert.LessOrEqual(t, got, most)
		})
	}
}

func TestBARTMatchesTransformers(t *testing.T) { matchPublished(t, "facebook/bart-large-cnn") }
