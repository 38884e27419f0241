//go:build models && zoo

package model_test

import (
	"testing"

	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

func TestReducedPrecisionKeepsResultsOfLargerModels(t *testing.T) {
	floors := map[model.Precision]float64{model.BFloat16: 0.99, model.Int8: 0.995}
	fifthToken := func(out, _ *ndarray.NDArray) *ndarray.NDArray { return centred(out.Select(1, 4), nil) }
	probabilities := func(out, _ *ndarray.NDArray) *ndarray.NDArray { return out.Softmax(-1) }
	accuracy{"distilbert", "distilbert", probabilities, floors}.check(t)
	accuracy{"distilgpt2", "distilgpt2", fifthToken, floors}.check(t)
	accuracy{"vit", "images", centred, floors}.check(t)
}
