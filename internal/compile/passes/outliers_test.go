package passes

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/ndarray"
)

// both returns an output as ATen gives it, and as our kernels do.
func (b *builder) both(out value) (want, got []float64) {
	plain, err := b.run(b.graph(out), 1)
	require.NoError(b.t, err)
	ours, err := b.run(b.rewritten(all(""), out), 1)
	require.NoError(b.t, err)
	return b.numbers(plain[0]), b.numbers(ours[0])
}

func checkHugeValuesStayInTheirWindows(t *testing.T) {
	const channels = 32
	// Winograd's method is off by up to 5e-6 on outputs of about 1, and a trusted tile by 8 times that.
	const tolerance = 4e-5
	places := map[string]func(channel, y, x int) bool{
		"a pixel":          func(_, y, x int) bool { return y == 5 && x == 6 },
		"one channel":      func(c, y, x int) bool { return c == 3 && y == 7 && x == 4 },
		"a side":           func(_, _, x int) bool { return x > 5 },
		"all but a corner": func(_, y, x int) bool { return y > 1 || x > 1 },
	}
	// A window has the first so many taps. The rest are 0, as in a masked convolution.
	for _, c := range []struct{ size, taps int }{{22, 9}, {11, 9}, {22, 4}, {11, 1}} {
		for name, filled := range places {
			for _, fill := range append([]float64{-9999, 65535, -1e9, 1e20, 1e36}, notFinite...) {
				t.Run(fmt.Sprint(c, name, fill), func(t *testing.T) {
					b, area := newBuilder(t), c.size*c.size
					pixels, weights := b.uniform(-2, 2, 2*channels*area), b.uniform(-0.1, 0.1, channels*channels*9)
					for i := range channels * area {
						if filled(i/area, i%area/c.size, i%c.size) {
							pixels[i] = float32(fill)
						}
					}
					for i := range weights {
						if i%9 >= c.taps {
							weights[i] = 0
						}
					}
					conv := build.Conv{Weight: b.weightOf(weights, channels, channels, 3, 3), Bias: b.weight(channels), Padding: []int{1}}
					images := ndarray.FromSlice(b.m, pixels, 2, channels, c.size, c.size)
					out := conv.Apply(b.inputOf(images, sym.Symbol("batch")))
					want, got := b.both(out)
					b.inputs[0] = images.Slice(0, 1, 2)
					_, alone := b.both(out)
					require.True(t, slices.Equal(alone, got[channels*area:]), "the other image changed this one")

					for i := range want {
						allowed := tolerance
						for tap := range c.taps {
							y, x := i%area/c.size+tap/3-1, i%c.size+tap%3-1
							if i < channels*area && min(y, x) >= 0 && max(y, x) < c.size && filled(3, y, x) && math.Abs(fill) < math.MaxFloat32 {
								allowed *= math.Abs(fill)
								break
							}
						}
						if math.IsNaN(want[i]) != math.IsNaN(got[i]) || math.Abs(want[i]-got[i]) > allowed {
							require.Failf(t, "too far apart", "element %d: want %v, got %v", i, want[i], got[i])
						}
					}
				})
			}
		}
	}
}

func TestAMaskThatFillsHidesScoresThatAreNotFinite(t *testing.T) {
	for _, fill := range []float64{math.Inf(-1), -math.MaxFloat32} {
		for _, odd := range append([]float64{3e38}, notFinite...) {
			b := newKernelBuilder(t)
			keys := b.uniform(-2, 2, 5*4)
			copy(keys[4*4:], slices.Repeat([]float32{float32(odd)}, 4))
			k, hidden := b.inputOf(ndarray.FromSlice(b.m, keys, 1, 5, 4)), b.inputOf(ndarray.FromSlice(b.m, []bool{false, false, false, false, true}))
			scores := b.same("masked_fill.Scalar", b.floats("matmul", []int{1, 5, 5}, b.input(1, 5, 4), k.Transpose(1, 2)), hidden, fill)
			out := b.floats("matmul", []int{1, 5, 4}, b.same("softmax.int", scores, -1), b.input(1, 5, 4))
			assert.Contains(t, b.check(rounding, all(tensor.AsExported), out), opAttention)
		}
	}
}
