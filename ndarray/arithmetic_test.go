package ndarray_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// Small arrays of one shape take a path of their own. An operand of another rank goes to libtorch.
func TestSmallArithmeticGivesLibtorchsBits(t *testing.T) {
	m := ndtest.NewManager(t, ndarray.WithSeed(1))
	odd := ndarray.FromSlice(m, []float64{0, math.Copysign(0, -1), 1e-42, 5e-324, 3e38, 1e308, math.Inf(1), math.Inf(-1), math.NaN()})
	numbers := ndarray.Cat(0, odd, m.Randn(ndarray.Float64, 7))
	for _, dtype := range []ndarray.DType{ndarray.Float32, ndarray.Float64} {
		a := numbers.To(dtype).Expand(16, 16).Contiguous()
		b := a.Transpose(0, 1).Contiguous()
		for _, op := range []func(a, b *ndarray.NDArray) *ndarray.NDArray{
			(*ndarray.NDArray).Add, (*ndarray.NDArray).Sub, (*ndarray.NDArray).Mul, (*ndarray.NDArray).Div,
		} {
			want, got := op(a, b.Reshape(1, 16, 16)).Reshape(16, 16), op(a, b)
			ndtest.AssertEqual(t, want, got)
			ndtest.AssertEqual(t, want.Reciprocal(), got.Reciprocal()) // Tells the two zeros apart.
		}
	}

	ones := m.Ones(ndarray.Float32, 2)
	scaled, err := m.Call("aten::add", ones, ones, ndarray.Kw("alpha", 3))
	require.NoError(t, err)
	assert.Equal(t, []float32{4, 4}, values[float32](t, scaled[0].(*ndarray.NDArray)))
}
