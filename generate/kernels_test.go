package generate_test

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// These tests change a checkpoint's weights in ways that leave its answers as they were.

// reweighted copies the Mistral checkpoint with other settings, and with each weight as change returns it.
// That is given the name of the weight's module, such as "up_proj".
func reweighted(t *testing.T, settings map[string]any, change func(module string, weight *ndarray.NDArray) *ndarray.NDArray) string {
	dir := changed(t, fixture("mistral"), "config.json", settings)
	path := filepath.Join(dir, "model.safetensors")
	weights := must(arrayio.Load(ndtest.NewManager(t), path))
	for name, weight := range weights {
		parts := strings.Split(name, ".")
		weights[name] = change(parts[len(parts)-2], weight.To(ndarray.Float32))
	}
	require.NoError(t, arrayio.Save(path, weights))
	return dir
}

// The fixtures are too small for threads to share a product of a few rows, so each unit of the MLP is repeated many times.
// The copies have different gains, so that none can stand in for another.
func TestManyThreadsShareAStep(t *testing.T) {
	if !testenv.Child(t, "NDTORCH_INTRA_OP_THREADS=5") {
		return
	}
	const units, copies = 40, 256
	dir := reweighted(t, map[string]any{"intermediate_size": units * copies}, func(module string, weight *ndarray.NDArray) *ndarray.NDArray {
		var parts []*ndarray.NDArray
		for i := range copies {
			gain := map[string]float64{"gate_proj": 1, "up_proj": float64(i + 1), "down_proj": 1 / float64(copies*(i+1))}[module]
			if gain == 0 {
				return weight
			}
			parts = append(parts, weight.MulScalar(gain))
		}
		if module == "down_proj" {
			return ndarray.Cat(1, parts...)
		}
		return ndarray.Cat(0, parts...)
	})
	matchPython(t, dir, records(t, fixture("mistral"))[0].Answers, 2e-4)
}

func TestKeysAndValuesMayLieOutsideTheRangeOfFloat16(t *testing.T) {
	text := records(t, fixture("mistral"))[0].Answers[2].whole()
	scores := func(exponent int, precision generate.Option) []float32 {
		dir := reweighted(t, nil, func(module string, weight *ndarray.NDArray) *ndarray.NDArray {
			sign := map[string]int{"k_proj": 1, "q_proj": -1, "v_proj": 1, "o_proj": -1}[module]
			return weight.MulScalar(math.Ldexp(1, sign*exponent))
		})
		return must(open(t, dir, precision).LogProbs(t.Context(), text))
	}
	for _, precision := range precisions() {
		want := scores(0, generate.WithPrecision(precision))
		for _, exponent := range []int{20, -30} {
			t.Run(fmt.Sprint(precision, " ", exponent), func(t *testing.T) {
				// Scaling by 2 is exact. Only the few numbers that were denormal in float16 now round otherwise.
				var mean float64
				for i, score := range scores(exponent, generate.WithPrecision(precision)) {
					mean += math.Abs(float64(score-want[i])) / float64(len(want))
				}
				assert.Less(t, mean, 0.005)
			})
		}
	}
}
