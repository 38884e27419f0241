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

// A level of 16 bits is 128 times as fine as one of 7. Winograd's tiles magnify an error 2.3 and 11 times.
const shortRounding, smallTiles, largeTiles = pixelRounding / 128, 2.3, 11

// integerWay is a method with a format by pixels.
type integerWay struct {
	how       string
	format    tensor.Format
	tolerance float64
}

var (
	direct8     = integerWay{method.Direct, tensor.Pixel8, pixelRounding}
	direct16    = integerWay{method.Direct, tensor.Pixel16, shortRounding}
	unfolded16  = integerWay{method.Unfolded, tensor.Pixel16, shortRounding}
	winograd8   = integerWay{method.Winograd2, tensor.Pixel8, smallTiles * pixelRounding}
	winograd16  = integerWay{method.Winograd4, tensor.Pixel16, 2 * largeTiles * shortRounding}
	waysFor3By3 = []integerWay{direct8, direct16, unfolded16, winograd8, winograd16}
)

// passes give every convolution this way, whether or not this CPU gains by that.
func (w integerWay) passes() []pass {
	return append(all(tensor.AsExported), func(g *graph.Graph) {
		for _, n := range g.Init {
			if n.Op != opPackConvolution || methodOf(n) == method.Depthwise {
				continue
			}
			setArg(n, "format", string(w.format))
			if methodOf(n) != method.Transposed {
				setArg(n, "method", w.how)
			}
		}
	})
}

// over returns the tolerance for sums of so many products. The sizes of their 16-bit weights' levels add up to at most 2^18,
// so the highest of even ones is 2^19/count. One is then off by count/2^20 of its size, or √2 times that with what it owes.
func (w integerWay) over(count int) float64 {
	if w.format != tensor.Pixel16 {
		return w.tolerance
	}
	const margin = 2
	return w.tolerance + margin*math.Sqrt2*float64(count)/(1<<20)
}

// inWays returns a test that has a subtest for each way.
func inWays(test func(*testing.T, integerWay), ways ...integerWay) func(*testing.T) {
	return func(t *testing.T) {
		for _, w := range ways {
			t.Run(w.how+" "+string(w.format), func(t *testing.T) { test(t, w) })
		}
	}
}

func checkDirectInIntegers(t *testing.T, w integerWay) {
	seeded(t, 45, func(b *builder) {
		groups := pick(b, 1, 1, 3)
		inputs, outputs := groups*pick(b, 16, 21, 58, 88, 400), groups*pick(b, 7, 16, 70)
		x := b.input(pick(b, 1, 2), inputs, pick(b, 5, 9), pick(b, 7, 20))
		switch pick(b, "plain", "gate", "norm") {
		case "gate":
			x = x.Mul(b.input(shapeOf(x)[0], inputs, 1, 1))
		case "norm":
			x = b.batchNorm(x, false).ReLU()
		}
		size, dilation := b.two(1, 1, 2, 3), b.two(1, 1, 2, 6)
		conv := build.Conv{
			Weight: b.weight(outputs, inputs/groups, size[0], size[1]), Bias: b.weight(outputs), Groups: groups,
			Stride: b.two(1, 1, 2), Dilation: dilation, Padding: []int{size[0] / 2 * dilation[0], size[1] / 2 * dilation[1]},
		}
		b.check(w.over(inputs/groups), w.passes(), conv.Apply(x))
	})
	b := newBuilder(t)
	b.check(w.over(3500), w.passes(), b.conv(b.input(1, 3500, 3, 3), 20, 3))
	b = newBuilder(t)
	b.check(w.over(40), w.passes(), b.floats("conv_transpose2d.input", []int{1, 20, 9, 9}, b.input(1, 40, 4, 4), b.weight(40, 20, 3, 3), nil, []int{2}))
}

func checkUnfolded(t *testing.T) {
	seeded(t, 40, func(b *builder) {
		inputs, size := pick(b, 1, 3, 3, 5), b.two(1, 2, 7, 16)
		// Some channels of wider images have gaps between their pixels.
		x := b.slice(b.conv(b.input(pick(b, 1, 2), 2, pick(b, 16, 45), pick(b, 17, 70)), inputs+pick(b, 0, 2), 1), 1, 0, inputs)
		conv := build.Conv{Weight: b.weight(20, inputs, size[0], size[1]), Bias: b.weight(20), Stride: b.two(1, 2, 4, 9), Padding: b.two(0, 3, 8)}
		b.check(unfolded16.over(inputs*size[0]*size[1]), unfolded16.passes(), conv.Apply(x))
	})
}

func checkWinogradInIntegers(t *testing.T, w integerWay) {
	seeded(t, 16, func(b *builder) {
		inputs, outputs := pick(b, 16, 21, 64, 130), pick(b, 16, 70)
		x := b.input(pick(b, 1, 2), inputs, pick(b, 3, 9, 14), pick(b, 4, 7, 50))
		b.check(w.tolerance, w.passes(), b.finish(build.Conv{Weight: b.weight(outputs, inputs, 3, 3), Bias: b.weight(outputs), Padding: b.two(0, 1, 1, 3)}.Apply(x)))
	})
}

// Each product has the same sign, and every level is the highest.
func checkSumsOfShortsDoNotOverflow(t *testing.T) {
	for _, channels := range []int{8, 9, 100, 8192} {
		b := newBuilder(t)
		ones := slices.Repeat([]float32{1}, channels)
		x := b.inputOf(ndarray.FromSlice(b.m, ones, 1, channels, 1, 1))
		halfALevel := 0.5 * float64(channels) * 8191 / math.MaxInt32 // All the weights round the same way.
		b.check(rounding+1.1*halfALevel, direct16.passes(), build.Conv{Weight: b.weightOf(ones, 1, channels, 1, 1)}.Apply(x))
	}
}

func checkOddPixelsStayInTheirWindows(t *testing.T, w integerWay) {
	const channels, side = 48, 9
	b := newBuilder(t)
	pixels := b.uniform(-2, 2, 2*channels*side*side)
	out := b.conv(b.inputOf(ndarray.FromSlice(b.m, pixels, 2, channels, side, side)), 20, 3).ReLU()
	clean := b.results(w.passes(), out)
	allowed := 0.0
	if w == winograd8 || w == winograd16 { // The rest of the pixel's tiles are summed directly.
		allowed = 2 * w.tolerance * slices.Max(clean)
	}
	for _, odd := range append([]float64{-9999, 1e30}, notFinite...) {
		pixels[(5*side+4)*side+6] = float32(odd)
		b.inputs[0] = ndarray.FromSlice(b.m, pixels, 2, channels, side, side)
		for i, got := range b.results(w.passes(), out) {
			switch y, x := i/side%side, i%side; {
			case i >= 20*side*side:
				require.Equal(t, clean[i], got, "%v, element %d", odd, i)
			case max(y-4, 4-y, x-6, 6-x) > 1:
				require.InDelta(t, clean[i], got, allowed, "%v, element %d", odd, i)
			default:
				require.Equal(t, math.IsNaN(odd) || math.IsInf(odd, 0), math.IsNaN(got), "%v, element %d", odd, i)
			}
		}
	}
}

// The layer's weights make up for each channel's units.
func checkChannelsMayHaveAnyUnits(t *testing.T, w integerWay) {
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
			summed := channels
			if w == unfolded16 {
				summed *= 9
			}
			b.check(1.25*w.over(summed), w.passes(), conv.Apply(b.inputOf(ndarray.FromSlice(b.m, pixels, 1, channels, 8, 8))))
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
	for i, got := range b.results(direct8.passes(), out) {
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
