package passes

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/ndarray"
)

// results returns an output after some passes.
func (b *builder) results(passes []pass, out value) []float64 {
	got, err := b.run(b.rewritten(passes, out), 1)
	require.NoError(b.t, err)
	return b.numbers(got[0])
}

// Four of 256 inputs are 40 times the rest, which makes a row, and so every error, 5.1 times as large.
// Shrinking them about 7 times leaves 1.25. Where their weights were not small, those grow by a third besides.
func TestHugeInputsThatTheWeightsRevealCostLittlePrecision(t *testing.T) {
	const rows, inputs, outputs, huge, size = 16, 256, 200, 4, 40
	for name, mark := range map[string]func(weight float32, output int) float32{
		"small weights": func(weight float32, _ int) float32 { return weight / size },
		"one tall weight": func(weight float32, output int) float32 {
			if output == 7 {
				return 20
			}
			return weight
		},
	} {
		for _, precision := range []tensor.Precision{tensor.InInt8, tensor.InInt4} {
			medianError := func(huge int) float64 {
				b := newKernelBuilder(t)
				x, w := b.uniform(-1, 1, rows, inputs), b.uniform(-1, 1, outputs, inputs)
				for i := range huge {
					for row := range rows {
						x[row*inputs+i] *= size
					}
					for output := range outputs {
						w[output*inputs+i] = mark(w[output*inputs+i], output)
					}
				}
				out := build.Linear{Weight: b.weightOf(w, outputs, inputs)}.Apply(b.inputOf(ndarray.FromSlice(b.m, x, rows, inputs)))
				gaps := b.results(all(precision), out)
				for i, want := range b.results(nil, out) {
					gaps[i] = math.Abs(gaps[i] - want)
				}
				slices.Sort(gaps)
				return gaps[len(gaps)/2]
			}
			assert.Less(t, medianError(huge), 2*medianError(0), "%s in %s", name, precision)
		}
	}
}

// BART's decoder has weights of 700 deviations. Left at that, one makes the least level 1.5 deviations of its output's
// other weights, so their error is about their own size. Grown eight times, it would make that twelve times their size.
func TestAVeryTallWeightDoesNotDrownTheOthersOfItsOutput(t *testing.T) {
	const rows, inputs, outputs = 64, 2048, 512
	b := newKernelBuilder(t)
	x, w := b.uniform(-1, 1, rows, inputs), b.uniform(-1, 1, outputs, inputs)
	w[0] = 400
	for row := range rows {
		x[row*inputs] = 0
	}
	out := build.Linear{Weight: b.weightOf(w, outputs, inputs)}.Apply(b.inputOf(ndarray.FromSlice(b.m, x, rows, inputs)))
	want, got := b.results(nil, out), b.results(all(tensor.InInt4), out)
	var size, gap float64
	for i := 0; i < len(want); i += outputs {
		size, gap = math.Hypot(size, want[i]), math.Hypot(gap, got[i]-want[i])
	}
	assert.Less(t, gap, 3*size)
}

func TestLayersThatShareAnInputShareABalance(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.input(3, 64)
	var outputs []value
	for range mostMerged + 2 {
		outputs = append(outputs, b.linear(x, 40))
	}
	assert.Equal(t, "ndtorch::linears plan::unpack ndtorch::linears plan::unpack", b.check(0.04, all(tensor.InInt8), outputs...))
}

func TestABalanceDoesNotDependOnHowTheWeightsAreRead(t *testing.T) {
	for _, shape := range [][]int{{4101, 520}, {523, 4100}} {
		results := func(inParts bool) []float64 {
			b := newKernelBuilder(t)
			w := b.savedWeight(tensor.Float32, shape...)
			if !inParts {
				w.Weight.Storage.ReadAt = nil
			}
			require.Equal(t, inParts, readsInParts(w.Value))
			return b.results(all(tensor.InInt8), build.Linear{Weight: w}.Apply(b.input(2, shape[1])))
		}
		assert.Equal(t, results(false), results(true), shape)
	}
}

func TestOddWeightsLeaveTheBalanceFinite(t *testing.T) {
	const inputs, outputs = 64, 40
	for name, change := range map[string]func(w []float32){
		"zeros":         func(w []float32) { clear(w) },
		"one weight":    func(w []float32) { clear(w[:len(w)-1]) },
		"equal rows":    func(w []float32) { copy(w, slices.Repeat(w[:inputs], outputs)) },
		"a NaN":         func(w []float32) { w[3] = float32(math.NaN()) },
		"an infinity":   func(w []float32) { w[3] = float32(math.Inf(1)) },
		"a huge weight": func(w []float32) { w[3] = 1e30 },
	} {
		t.Run(name, func(t *testing.T) {
			b := newKernelBuilder(t)
			w := b.uniform(-1, 1, outputs, inputs)
			change(w)
			out := build.Linear{Weight: b.weightOf(w, outputs, inputs)}.Apply(b.input(1, inputs))
			const size = 8 // about the size of a sum of so many products
			want, got := b.results(nil, out), b.results(all(tensor.InInt8), out)
			assert.InDeltaSlice(t, want[1:], got[1:], 0.04*size)
		})
	}
}
