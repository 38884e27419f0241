package ndarray_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestTheSmallestIntegerDividedByMinusOne(t *testing.T) {
	m := ndtest.NewManager(t)
	for dtype, smallest := range map[ndarray.DType]float64{ndarray.Int32: math.MinInt32, ndarray.Int64: math.MinInt64} {
		// Long enough for the vectorised kernels too.
		a, b := m.Full(dtype, smallest, 100), m.Full(dtype, -1, 100)
		assert.ErrorContains(t, a.TruncDivide(b).Err(), "integer overflow")
		assert.ErrorContains(t, callErr(m, "aten::divide", a, -1, ndarray.Kw("rounding_mode", "trunc")), "integer overflow")
		assert.ErrorContains(t, callErr(m, "aten::lcm", a, b), "no absolute value")
		ndtest.AssertEqual(t, a, a.FloorDivide(b))
		ndtest.AssertEqual(t, a.ZerosLike(), a.Remainder(b))
		ndtest.AssertEqual(t, a.ZerosLike(), a.Fmod(b))
		assert.ErrorContains(t, a.TruncDivide(b.ZerosLike()).Err(), "ZeroDivisionError")
	}
	// A 0-dimensional divisor is narrowed to the dividend's dtype, where it is -1.
	narrowed := m.Full(ndarray.Int32, math.MinInt32, 2).TruncDivide(m.Full(ndarray.Int64, 1<<32-1))
	assert.ErrorContains(t, narrowed.Err(), "integer overflow")

	apart := ndarray.FromSlice(m, []int64{math.MinInt64, 7}).TruncDivide(ndarray.FromSlice(m, []int64{2, -1}))
	ndtest.AssertValues(t, []int64{math.MinInt64 / 2, -7}, apart, 0)
}

func TestLSTMChecksItsShapes(t *testing.T) {
	m := ndtest.NewManager(t)
	zeros := func(shape ...int) *ndarray.NDArray { return m.Zeros(ndarray.Float32, shape...) }
	cell := func(width, output int) []any { return []any{zeros(16, width), zeros(16, output), zeros(16), zeros(16)} }
	run := func(input *ndarray.NDArray) error {
		return callErr(m, "aten::lstm", input, []any{zeros(1, 2, 4), zeros(1, 2, 4)}, cell(3, 4), true, 1, 0, false, false, false)
	}
	require.NoError(t, run(zeros(5, 2, 3)))
	assert.ErrorContains(t, run(zeros(5, 2, 300)), "the input has 300 features")
	assert.ErrorContains(t, run(zeros(5, 9, 3)), "expected a hidden state of shape [1, 9, 4]")

	packed := func(data *ndarray.NDArray) error {
		sizes := ndarray.FromSlice(m, []int{2, 2})
		return callErr(m, "aten::lstm.data", data, sizes, []any{zeros(1, 2, 4), zeros(1, 2, 4)}, cell(3, 4), true, 1, 0, false, false)
	}
	require.NoError(t, packed(zeros(4, 3)))
	assert.ErrorContains(t, packed(zeros(4, 300)), "the input has 300 features")

	// Two bidirectional layers that project 4 features to 2, with the batch first.
	var weights []any
	for _, width := range []int{3, 3, 4, 4} {
		weights = append(append(weights, cell(width, 2)...), zeros(2, 4))
	}
	require.NoError(t, callErr(m, "aten::lstm", zeros(7, 5, 3), []any{zeros(4, 7, 2), zeros(4, 7, 4)}, weights, true, 2, 0, false, true, true))
}

func TestArgumentsThatWouldKillOrHangAreErrors(t *testing.T) {
	m := ndtest.NewManager(t)
	ones := func(shape ...int) *ndarray.NDArray { return m.Ones(ndarray.Float32, shape...) }
	second := func(_ []*ndarray.NDArray, err error) error { return err }
	long, deep := ones(1).Expand(1<<31), ones(slices.Repeat([]int{1}, 64)...)
	many := slices.Repeat([]int{1}, 100_000)
	require.NoError(t, deep.Err())

	for _, c := range []struct {
		err  error
		want string
	}{
		{ones(1, 1, 2, 4).ScaledDotProductAttention(ones(1, 1, 2, 4), ones(1, 1, 900, 4), ndarray.AttentionOptions{}).Err(), "same length"},
		{callErr(m, "aten::linalg_eigvals", m.Full(ndarray.Float32, math.NaN(), 3, 3)), "infinities or NaNs"},
		{ones(1, 1, 4).MaxPool1d([]int{1 << 62}, ndarray.MaxPoolOptions{}).Err(), "kernel_size"},
		{ones(1, 1, 4).MaxPool1d([]int{1 << 20}, ndarray.MaxPoolOptions{Padding: []int{1 << 19}}).Err(), "far larger"},
		{ones(1, 1, 4).PadReplicate(math.MaxInt64, math.MaxInt64).Err(), "limit"},
		{callErr(m, "aten::native_batch_norm", ones(2, 900), ones(1), nil, ones(900), ones(900), false, 0, 1e-5), "900 channels"},
		{callErr(m, "aten::native_batch_norm", ones(2, 2), nil, nil, nil, nil, false, 0, 1e-5), "needs running_mean"},
		{callErr(m, "aten::as_strided", ones(4), []int{5}, []int{1 << 62}), "past any storage"},
		{callErr(m, "aten::upsample_nearest1d", ones(1, 1, 2), []int{2}, 1e-30), "does not take a size of 2 to 2"},
		{callErr(m, "aten::matrix_power", ones(1, 1), math.MinInt64), "limit"},
		{callErr(m, "aten::combinations", ones(2), 1<<31), "limit"},
		{callErr(m, "aten::special_legendre_polynomial_p", ones(2), 1e18), "limit"},
		{callErr(m, "aten::median", ones(1).Expand(900), 0), "call Contiguous first"},
		{callErr(m, "aten::embedding_bag", ones(2, 2), m.Zeros(ndarray.Int64, 4), m.Zeros(ndarray.Int64, 0)), "offsets must start"},
		{callErr(m, "aten::ctc_loss", ones(4, 1, 3), m.Full(ndarray.Int64, 1e9, 1, 2), []int{4}, []int{2}), "within 0 to 2"},
		{callErr(m, "aten::binomial", m.Full(ndarray.Float32, math.NaN(), 1), ones(1).DivScalar(4)), "NaNs"},
		{ones(1, 2, 2).AdaptiveAvgPool2d(1<<40, 0).Err(), "output_size"},
		{ones(many...).Err(), "limit of 64"},
		{ones(1).Tile(many...).Err(), "limit of 64"},
		{deep.Unsqueeze(0).Err(), "limit of 64"},
		{second(long.Unbind(0)), "parts"},
		{second(long.Split(1, 0)), "parts"},
		{second(long.Chunk(1<<31, 0)), "parts"},
		{second(ones(0).Chunk(1<<31, 0)), "parts"},
		{callErr(m, "aten::tensor_split", ones(2), m.Full(ndarray.Int64, 1<<31)), "parts"},
	} {
		assert.ErrorContains(t, c.err, c.want)
	}

	bags, err := m.Call("aten::embedding_bag", ones(2, 1), m.Zeros(ndarray.Int64, 3), ndarray.FromSlice(m, []int{0, 1}))
	require.NoError(t, err)
	ndtest.AssertValues(t, []float32{1, 2}, bags[0].(*ndarray.NDArray), 0)
	parts, err := ones(3).Chunk(1<<31, 0)
	require.NoError(t, err)
	assert.Len(t, parts, 3)
	parts, err = ones(100).SplitWithSizes(many[:100], 0)
	require.NoError(t, err)
	assert.Len(t, parts, 100)
}
