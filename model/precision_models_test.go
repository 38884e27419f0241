//go:build models

package model_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// accuracy says how to judge a checkpoint at reduced precision.
type accuracy struct {
	checkpoint, samples string
	// rows turns the model's first output into the vectors to compare.
	rows func(out, mask *ndarray.NDArray) *ndarray.NDArray
	// floors has the least cosine allowed between a vector and the float32 one.
	floors map[model.Precision]float64
}

// centred takes from logits their mean, which has no effect on probabilities but would flatter a cosine.
func centred(out, _ *ndarray.NDArray) *ndarray.NDArray { return out.Sub(out.MeanKeepDim(-1)) }

func TestReducedPrecisionKeepsResults(t *testing.T) {
	meanOfTokens := func(out, mask *ndarray.NDArray) *ndarray.NDArray { return out.Mul(mask.Unsqueeze(-1)).Sum(1) }
	accuracy{"minilm", "minilm", meanOfTokens, map[model.Precision]float64{model.BFloat16: 0.9999, model.Int8: 0.995}}.check(t)
	accuracy{"resnet50", "images", centred, map[model.Precision]float64{model.BFloat16: 0.99, model.Int8: 0.995}}.check(t)
}

func (a accuracy) check(t *testing.T) {
	t.Run(a.checkpoint, func(t *testing.T) {
		path := filepath.Join(testenv.Models(t, "export/checkpoints", a.checkpoint), a.checkpoint+".pt2")
		m := ndtest.NewManager(t)
		samples, err := arrayio.Load(m, filepath.Join(testenv.Models(t, "export/samples"), a.samples+".npz"))
		require.NoError(t, err)
		var inputs []any
		for name, array := range samples {
			inputs = append(inputs, ndarray.Kw(name, array))
		}
		rows := func(t *testing.T, option model.Option) *ndarray.NDArray {
			net, err := model.Load(path, option)
			if err != nil && strings.Contains(err.Error(), "which this one lacks") {
				t.Skip(err)
			}
			require.NoError(t, err)
			defer net.Close()
			out := predict(t, net, m, inputs...).Index(0).Array()
			require.Equal(t, ndarray.Float32, out.DType())
			return a.rows(out, samples["attention_mask"]).To(ndarray.Float64)
		}
		number := func(a *ndarray.NDArray) float64 {
			value, err := ndarray.Item[float64](a.To(ndarray.Float64))
			require.NoError(t, err)
			return value
		}

		want := rows(t, model.WithoutOptimization())
		for precision, floor := range a.floors {
			t.Run(string(precision), func(t *testing.T) {
				got := rows(t, model.WithPrecision(precision))
				cosines := got.Mul(want).Sum(1).Div(got.Mul(got).Sum(1).Mul(want.Mul(want).Sum(1)).Sqrt())
				agreeing := number(got.ArgMax(1).Eq(want.ArgMax(1)).Sum())
				t.Logf("cosine: mean %.6f, least %.6f; same largest element in %v of %d",
					number(cosines.Mean()), number(cosines.Min()), agreeing, want.Size(0))
				assert.GreaterOrEqual(t, number(cosines.Min()), floor)
				assert.Positive(t, number(got.Sub(want).Abs().Max()), "the precision changed nothing")
			})
		}
	})
}
