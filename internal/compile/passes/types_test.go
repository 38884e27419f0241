package passes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/ndarray"
)

func TestCheckTypesSeesAWrongClaim(t *testing.T) {
	for want, spoil := range map[string]func(v value){
		"dtype mismatch":   func(v value) { v.DType = tensor.Float64 },
		"sizes mismatch":   func(v value) { v.Shape = sym.Ints(2, 3) },
		"strides mismatch": func(v value) { v.Strides = sym.Ints(2, 1) },
	} {
		b := newBuilder(t)
		v := b.input(2, 3).Transpose(0, 1)
		require.NoError(t, b.checkTypes())
		spoil(v)
		assert.ErrorContains(t, b.checkTypes(), want)
	}
}

func TestEncoderOfAnyBatchAndLength(t *testing.T) {
	b := newKernelBuilder(t)
	ids := func(batch, length int) *ndarray.NDArray {
		data := make([]int64, batch*length)
		for i := range data {
			data[i] = b.rand.Int64N(50)
		}
		return ndarray.FromSlice(b.m, data, batch, length)
	}
	batch, length := sym.Symbol("batch"), sym.Symbol("length")
	x := build.Embedding{Weight: b.weight(50, 32)}.Apply(b.inputOf(ids(2, 5), batch, length))
	heads := func() value { return b.linear(x, 32).View(batch, length, 4, -1).Transpose(1, 2) }
	attended := build.Attention{}.Apply(heads(), heads(), heads()).Transpose(1, 2).Reshape(batch, length, 32)
	x = build.LayerNorm{Weight: b.weight(32), Bias: b.weight(32), Epsilon: 1e-5}.Apply(x.Add(b.linear(attended, 32)))
	outputs := []value{x.Add(b.linear(b.linear(x, 64).GELU(), 32)), x.Cat(1, x).Reshape(-1, 32), x.Select(1, -1)}

	for _, input := range []*ndarray.NDArray{ids(2, 5), ids(3, 11), ids(1, 1)} {
		b.inputs[0] = input
		listed := b.check(rounding, all(""), outputs...)
		assert.Contains(t, listed, opLinears)
		assert.Contains(t, listed, opAttention)
		assert.NotContains(t, listed, "gelu")
	}
}

func TestConvolutionsOfAnyBatchAndHeight(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.inputOf(b.array(2, 3, 9, 8), sym.Symbol("batch"), 3, sym.Symbol("height"))
	x = b.batchNorm(build.Conv{Weight: b.weight(8, 3, 3, 3), Stride: []int{2}}.Apply(x), false).ReLU()
	x = build.MaxPool{Size: []int{2}, Padding: []int{1}, Ceil: true}.Apply(x.Add(b.conv(x, 8, 3)))
	// With as_strided after them, the convolutions are packed only if their strides are known.
	outputs := []value{x.Flatten(1), b.strided(x)}

	for _, input := range []*ndarray.NDArray{b.array(2, 3, 9, 8), b.array(1, 3, 20, 8), b.array(3, 3, 11, 8)} {
		b.inputs[0] = input
		assert.NotContains(t, b.check(rounding, all(""), outputs...), "conv2d")
	}
}
