package passes

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

func (b *builder) depthwise(x value, size, stride int) value {
	channels := int(channelCount(x.Value, 1))
	return build.Conv{
		Weight: b.weight(channels, 1, size, size), Bias: b.weight(channels), Groups: channels,
		Stride: []int{stride}, Padding: []int{size / 2},
	}.Apply(x)
}

// invertedResidual is a mobile network's block.
func (b *builder) invertedResidual(x value) value {
	return b.conv(b.depthwise(b.conv(x, 144, 1).ReLU(), 3, 1).SiLU(), shapeOf(x)[1], 1).Add(x)
}

func unchained(passes []pass) []pass {
	return slices.DeleteFunc(passes, func(p pass) bool {
		return reflect.ValueOf(p).Pointer() == reflect.ValueOf(chainConvolutions).Pointer()
	})
}

func checkChains(t *testing.T) {
	seeded(t, 24, func(b *builder) {
		batch := pick(b, 0, 1, 2)
		x := b.inputOf(b.array(batch, 20, pick(b, 3, 41, 64), pick(b, 2, 30, 75)), batch, 20, sym.Symbol("height"))
		if pick(b, true, false) {
			x = x.Mul(b.input(batch, 20, 1, 1))
		}
		size := pick(b, 1, 3)
		x = build.Conv{
			Weight: b.weight(100, 20, size, size), Stride: []int{size/2 + pick(b, 1, 2)}, Padding: []int{pick(b, 1, 1, 4) * (size / 2)},
		}.Apply(x).GELU()
		x = b.depthwise(x, pick(b, 1, 3, 5), pick(b, 1, 2)).ReLU()
		out := build.Conv{Weight: b.weight(24, 100, 1, 1), Padding: []int{pick(b, 0, 0, 6)}}.Apply(x).SiLU()
		require.Equal(b.t, "ndtorch::convolution ndtorch::contiguous", b.check(rounding, all(tensor.AsExported), out))
		for _, passes := range [][]pass{all(tensor.AsExported), direct8.passes()} {
			chained := b.results(passes, out)
			require.True(b.t, slices.Equal(b.results(unchained(passes), out), chained), "the chain changed some bits")
		}
	})
}

func TestChainsTakeOnlyLargeImagesThatNothingElseReads(t *testing.T) {
	convolutions := func(b *builder, outputs ...value) int {
		return strings.Count(b.check(rounding, all(tensor.AsExported), outputs...), opConvolution)
	}
	b := newKernelBuilder(t)
	assert.Equal(t, 2, convolutions(b, b.invertedResidual(b.invertedResidual(b.input(1, 16, 40, 40)))))
	b = newKernelBuilder(t)
	assert.Equal(t, 3, convolutions(b, b.invertedResidual(b.input(1, 16, 14, 14))), "small images")

	b = newKernelBuilder(t)
	x := b.depthwise(b.conv(b.input(1, 16, 40, 40), 144, 1), 3, 1)
	assert.Equal(t, 2, convolutions(b, b.conv(x, 8, 1), x), "an output")
	b = newKernelBuilder(t)
	x = b.conv(b.input(1, 16, 40, 40), 144, 1).Add(b.input(1, 144, 40, 40))
	assert.Equal(t, 3, convolutions(b, b.conv(b.depthwise(x, 3, 1).Mul(b.input(1, 144, 1, 1)), 8, 1)), "a residual and a gain")
}
