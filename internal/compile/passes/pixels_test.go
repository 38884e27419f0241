package passes

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/method"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/ndarray"
)

// With 7 bits, an input is off by 0.9% of its size, and a weight by 0.6%. The largest of some thousand such
// errors is 4 times their sum's 1.1%, and so is the largest output beside the usual one. This leaves a margin of 2.
const pixelRounding = 0.022

// inPixel8 gives every convolution the format Pixel8, whether or not this CPU gains by that.
func inPixel8() []pass {
	return append(all(tensor.AsExported), func(g *graph.Graph) {
		for _, n := range g.Init {
			if n.Op != opPackConvolution || methodOf(n) == method.Depthwise {
				continue
			}
			setArg(n, "format", string(tensor.Pixel8))
			if methodOf(n) != method.Transposed {
				setArg(n, "method", method.Direct)
			}
		}
	})
}

func checkPixel8(t *testing.T) {
	seeded(t, 60, func(b *builder) {
		groups := pick(b, 1, 1, 3)
		inputs, outputs := groups*pick(b, 16, 21, 64, 400), groups*pick(b, 7, 16, 70)
		x := b.input(pick(b, 1, 2), inputs, pick(b, 5, 9), pick(b, 7, 20))
		if pick(b, true, false) {
			x = x.Mul(b.input(shapeOf(x)[0], inputs, 1, 1))
		}
		size, dilation := b.two(1, 2, 3), b.two(1, 1, 2, 6)
		conv := build.Conv{
			Weight: b.weight(outputs, inputs/groups, size[0], size[1]), Bias: b.weight(outputs), Groups: groups,
			Stride: b.two(1, 1, 2), Dilation: dilation, Padding: []int{size[0] / 2 * dilation[0], size[1] / 2 * dilation[1]},
		}
		b.check(pixelRounding, inPixel8(), conv.Apply(x))
	})
	b := newBuilder(t)
	b.check(pixelRounding, inPixel8(), b.conv(b.input(1, 3500, 3, 3), 20, 3),
		b.floats("conv_transpose2d.input", []int{1, 20, 9, 9}, b.input(1, 40, 4, 4), b.weight(40, 20, 3, 3), nil, []int{2}))
}

func checkOddPixelsStayInTheirWindowsInInt8(t *testing.T) {
	const channels, side = 48, 9
	b := newBuilder(t)
	pixels := b.uniform(-2, 2, 2*channels*side*side)
	out := b.conv(b.inputOf(ndarray.FromSlice(b.m, pixels, 2, channels, side, side)), 20, 3).ReLU()
	clean := b.results(inPixel8(), out)
	for _, odd := range append([]float64{-9999, 1e30}, notFinite...) {
		pixels[(5*side+4)*side+6] = float32(odd)
		b.inputs[0] = ndarray.FromSlice(b.m, pixels, 2, channels, side, side)
		for i, got := range b.results(inPixel8(), out) {
			y, x := i/side%side, i%side
			if i >= 20*side*side || max(y-4, 4-y, x-6, 6-x) > 1 {
				require.Equal(t, clean[i], got, "%v, element %d", odd, i)
			} else {
				require.Equal(t, math.IsNaN(odd) || math.IsInf(odd, 0), math.IsNaN(got), "%v, element %d", odd, i)
			}
		}
	}
}

// The layer's weights make up for each channel's units.
func checkChannelsMayHaveAnyUnitsInInt8(t *testing.T) {
	const channels, outputs, area = 48, 32, 64
	for name, unit := range map[string]func(channel int) float32{
		"one is huge":   func(c int) float32 { return []float32{1e6, 1}[min(c, 1)] },
		"one is tiny":   func(c int) float32 { return []float32{1e-6, 1}[min(c, 1)] },
		"half are huge": func(c int) float32 { return []float32{1e4, 1}[c%2] },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(t)
			pixels, weights := b.uniform(-2, 2, channels*area), b.uniform(-1, 1, outputs*channels*9)
			for i := range pixels {
				pixels[i] *= unit(i / area)
			}
			for i := range weights {
				weights[i] /= unit(i / 9 % channels)
			}
			conv := build.Conv{Weight: b.weightOf(weights, outputs, channels, 3, 3)}
			b.check(1.25*pixelRounding, inPixel8(), conv.Apply(b.inputOf(ndarray.FromSlice(b.m, pixels, 1, channels, 8, 8))))
		})
	}
}

// Rounded one by one, 9 taps would be off by 3 times the 0.29 steps of one. Together they are off by 0.29.
func checkTheTapsOfAChannelMakeUpForEachOther(t *testing.T) {
	const channels, outputs = 16, 512
	b := newBuilder(t)
	// One channel alone is mixed into values of one size, which round exactly.
	flat := slices.Concat(slices.Repeat([]float32{1}, 9), make([]float32, 9*(channels-1)))
	conv := build.Conv{Weight: b.weightOf(b.uniform(-1, 1, outputs*channels*9), outputs, channels, 3, 3)}
	out := conv.Apply(b.inputOf(ndarray.FromSlice(b.m, flat, 1, channels, 3, 3)))
	squares := 0.0
	want := b.results(nil, out)
	for i, got := range b.results(inPixel8(), out) {
		squares += (got - want[i]) * (got - want[i])
	}
	step := 2.8 * math.Sqrt(1.0/3) / 127 // The largest of 144 bell-shaped weights is 2.8 times their usual size.
	assert.Less(t, math.Sqrt(squares/outputs), 1.5*0.29*step)
}

func TestDepthCountsTheConvolutionsOnTheLongestPath(t *testing.T) {
	b := newBuilder(t)
	x := b.input(1, 4, 4, 4)
	once := b.conv(x, 4, 1).ReLU()
	sum := b.conv(b.conv(once, 4, 3), 4, 1).Add(once)
	depths := convolutionsBefore(b.rewritten(nil, sum))
	assert.Equal(t, []int{0, 1, 3}, []int{depths[x.Value], depths[once.Value], depths[sum.Value]})
}
