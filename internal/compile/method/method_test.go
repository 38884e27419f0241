package method

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// layer describes a convolution with a square window and a square result.
func layer(outputs, inputs, size, stride, groups, image int64) Convolution {
	return Convolution{
		Weights: [4]int64{outputs, inputs, size, size}, Stride: [2]int64{stride, stride}, Dilation: [2]int64{1, 1},
		Groups: groups, Image: [2]int64{image, image},
	}
}

func later(c Convolution) Convolution {
	c.Depth = 6
	return c
}

func transposed(c Convolution) Convolution {
	c.Transposed = true
	return c
}

func TestEachKindOfConvolutionHasItsMethod(t *testing.T) {
	for name, c := range map[string]struct {
		Convolution
		want string
	}{
		"pointwise":                   {layer(64, 64, 1, 1, 1, 56), Direct},
		"strided":                     {layer(64, 64, 3, 2, 1, 56), Direct},
		"few channels":                {layer(64, 3, 3, 1, 1, 56), Direct},
		"a large image":               {layer(64, 64, 3, 1, 1, 56), Winograd4},
		"a small image":               {layer(512, 512, 3, 1, 1, 7), Winograd2},
		"a tiny image":                {layer(512, 512, 3, 1, 1, 2), Direct},
		"any image, few weights":      {layer(64, 64, 3, 1, 1, 0), Winograd4},
		"any image, many weights":     {layer(512, 512, 3, 1, 1, 0), Winograd2},
		"depthwise":                   {layer(64, 1, 3, 1, 64, 56), Depthwise},
		"groups of 4":                 {layer(128, 4, 3, 1, 32, 56), Depthwise},
		"groups of 24":                {layer(120, 24, 3, 1, 5, 56), Direct},
		"two outputs for each input":  {layer(128, 1, 3, 1, 64, 56), ""},
		"transposed":                  {transposed(layer(64, 32, 2, 2, 1, 56)), Transposed},
		"transposed, leaving gaps":    {transposed(layer(64, 32, 1, 2, 1, 56)), ""},
		"transposed, and in 2 groups": {transposed(layer(64, 32, 2, 2, 2, 56)), ""},
	} {
		how, format := c.Choose(tensor.AsExported)
		assert.Equal(t, c.want, how, name)
		assert.Equal(t, tensor.Float32Weights, format, name)
	}
}

func TestInt8IsOnlyForLayersThatGain(t *testing.T) {
	_, err := engine.Get()
	require.NoError(t, err)
	if !native.HasKernels(tensor.InInt8) {
		t.Skip("this CPU has no int8 kernels")
	}
	gains := tensor.Pixel8
	if native.KernelsFor(tensor.InInt8) == "neon" { // Without the dot product, float32 is always faster.
		gains = tensor.Float32Weights
	}
	assert.Equal(t, tensor.Rotated8, Linear(3072, 768, tensor.InInt8))
	assert.Equal(t, tensor.Float32Weights, Linear(2, 768, tensor.InInt8), "too few outputs repay rounding the input")
	assert.Equal(t, tensor.Float32Weights, Linear(3072, 20, tensor.InInt8), "few inputs are often raw features")
	for _, c := range []Convolution{layer(1024, 256, 1, 1, 1, 14), layer(1024, 256, 1, 2, 1, 14), layer(512, 128, 3, 2, 4, 14)} {
		_, format := c.Choose(tensor.InInt8)
		assert.Equal(t, gains, format, c)
	}
	for name, c := range map[string]Convolution{
		"a small stem":    layer(16, 3, 3, 2, 1, 112),
		"depthwise":       later(layer(64, 1, 3, 1, 64, 56)),
		"few inputs":      later(layer(256, 2, 1, 1, 1, 56)),
		"few outputs":     later(layer(2, 256, 1, 1, 1, 56)),
		"too many inputs": later(layer(256, 10000, 1, 1, 1, 56)),
	} {
		_, format := c.Choose(tensor.InInt8)
		assert.Equal(t, tensor.Float32Weights, format, name)
	}
}

func TestEachKindOfConvolutionHasItsWayInIntegers(t *testing.T) {
	for name, c := range map[string]struct {
		Convolution
		cpu, how string
		format   tensor.Format
	}{
		"a stem":                        {layer(64, 3, 7, 2, 1, 112), "avx512vnni", Unfolded, tensor.Pixel16},
		"patches":                       {layer(768, 3, 16, 16, 1, 14), "avx512vnni", Unfolded, tensor.Pixel16},
		"delicate":                      {layer(256, 64, 1, 1, 1, 56), "avx512vnni", Direct, tensor.Pixel16},
		"delicate, with slow shorts":    {layer(256, 64, 1, 1, 1, 56), "neondot", Direct, tensor.Float32Weights},
		"a large image":                 {later(layer(128, 128, 3, 1, 1, 28)), "avx512vnni", Winograd4, tensor.Pixel16},
		"a large image, without VNNI":   {later(layer(128, 128, 3, 1, 1, 28)), "avx2", Winograd4, tensor.Pixel16},
		"any image, few weights":        {later(layer(128, 128, 3, 1, 1, 0)), "avx512vnni", Winograd4, tensor.Pixel16},
		"a small image":                 {later(layer(256, 256, 3, 1, 1, 14)), "avx512vnni", Winograd2, tensor.Pixel8},
		"a tiny image":                  {later(layer(512, 512, 3, 1, 1, 4)), "avx512vnni", Direct, tensor.Pixel8},
		"too wide for Winograd's terms": {later(layer(256, 2048, 3, 1, 1, 28)), "avx512vnni", Direct, tensor.Pixel8},
		"transposed":                    {later(transposed(layer(128, 64, 2, 2, 1, 56))), "avx512vnni", Transposed, tensor.Pixel8},
		"an unknown CPU":                {later(layer(128, 128, 3, 1, 1, 28)), "", Winograd4, tensor.Float32Weights},
	} {
		how, work := c.exactMethod()
		got := c.fastestInIntegers(way{how, tensor.Float32Weights, work}, integerCPUs[c.cpu])
		assert.Equal(t, way{c.how, c.format, got.work}, got, name)
	}
}

func TestNarrowLayersAreDelicateAtTheStartOfANetwork(t *testing.T) {
	for _, c := range []struct {
		inputs, size     int64
		depth            int
		inEight, inSeven bool
	}{
		{80, 1, 0, false, false},
		{64, 3, 0, true, true},
		{64, 3, 1, false, true},
		{64, 1, 5, true, true},
		{64, 1, 6, false, true},
		{16, 3, 5, true, true},
		{16, 3, 6, false, true},
		{15, 3, 50, true, true},
	} {
		conv := layer(64, c.inputs, c.size, 1, 1, 56)
		conv.Depth = c.depth
		assert.Equal(t, c.inEight, conv.isDelicate(integerCPU{}), c)
		assert.Equal(t, c.inSeven, conv.isDelicate(integerCPU{sevenBits: true}), c)
	}
}
