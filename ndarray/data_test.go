package ndarray_test

import (
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func roundTrip[T ndarray.Element](t *testing.T, dtype ndarray.DType, data ...T) {
	a := ndarray.FromSlice(ndtest.NewManager(t), data)
	assert.Equal(t, dtype, a.DType())
	assert.Equal(t, data, values[T](t, a))
}

func TestEveryElementTypeRoundTrips(t *testing.T) {
	roundTrip(t, ndarray.Bool, true, false, true)
	roundTrip[uint8](t, ndarray.Uint8, 0, 255)
	roundTrip[uint16](t, ndarray.Uint16, 0, math.MaxUint16)
	roundTrip[uint32](t, ndarray.Uint32, 0, math.MaxUint32)
	roundTrip[uint64](t, ndarray.Uint64, 0, math.MaxUint64)
	roundTrip[int8](t, ndarray.Int8, -128, 127)
	roundTrip[int16](t, ndarray.Int16, math.MinInt16, 1)
	roundTrip[int32](t, ndarray.Int32, math.MinInt32, 1)
	roundTrip[int64](t, ndarray.Int64, math.MinInt64, math.MaxInt64)
	roundTrip(t, ndarray.Int64, math.MinInt, 3)
	roundTrip[float32](t, ndarray.Float32, 0.1, math.MaxFloat32)
	roundTrip(t, ndarray.Float64, 0.1, math.Inf(-1))
	roundTrip[complex64](t, ndarray.Complex64, 1+2i)
	roundTrip(t, ndarray.Complex128, 1-2i)
}

func TestSixteenBitFloatsKeepEveryBitPattern(t *testing.T) {
	m := ndtest.NewManager(t)
	all := make([]byte, 0, 2<<16)
	for bits := range 1 << 16 {
		all = append(all, byte(bits), byte(bits>>8))
	}
	for _, dtype := range []ndarray.DType{ndarray.Float16, ndarray.BFloat16} {
		a := ndarray.BuildBytes(m, dtype, []int{256, 256}, func(dst []byte) error { copy(dst, all); return nil })
		require.NoError(t, ndarray.ViewBytes(a, func(got []byte) error {
			assert.Equal(t, all, got)
			return nil
		}))
	}
	one := ndarray.BuildBytes(m, ndarray.Float16, nil, func(dst []byte) error { dst[1] = 0x3c; return nil })
	assert.Equal(t, []float32{1}, values[float32](t, one.To(ndarray.Float32)))
}

func TestEmptyAndZeroDimensionalArrays(t *testing.T) {
	m := ndtest.NewManager(t)
	empty := ndarray.FromSlice(m, []float32(nil), 0, 16)
	assert.Equal(t, []int{0, 16}, empty.Shape())
	assert.Equal(t, []float32{}, values[float32](t, empty.Relu()))

	total := ndarray.FromSlice(m, []float32{1, 2, 4}).Sum()
	assert.Equal(t, []int{}, total.Shape())
	assert.Equal(t, []float32{7}, values[float32](t, total))
	item, err := ndarray.Item[float32](total)
	require.NoError(t, err)
	assert.Equal(t, float32(7), item)
}

func TestStridedViewsReadInRowMajorOrder(t *testing.T) {
	m := ndtest.NewManager(t)
	grid := ndarray.FromSlice(m, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, 3, 4)
	columns, err := m.Call("aten::slice.Tensor", grid, 1, 1, 3)
	require.NoError(t, err)
	turned := grid.Transpose(0, 1)
	ndtest.NoLeak(t, m, func() {
		assert.Equal(t, []int{1, 2, 5, 6, 9, 10}, values[int](t, columns[0].(*ndarray.NDArray)))
		assert.Equal(t, []int{0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11}, values[int](t, turned))
	})
}

func TestAnyNonZeroByteIsTrue(t *testing.T) {
	a := ndarray.BuildBytes(ndtest.NewManager(t), ndarray.Bool, []int{3}, func(dst []byte) error {
		copy(dst, []byte{0, 2, 255})
		return nil
	})
	assert.Equal(t, []int{2}, values[int](t, a.Sum()))
}

func TestBuildStartsFromZerosAndFreesOnFailure(t *testing.T) {
	m := ndtest.NewManager(t)
	require.NoError(t, m.Ones(ndarray.Int64, 4).Close())
	assert.Equal(t, []int{0, 7, 0, 0}, values[int](t, ndarray.Build(m, []int{4}, func(dst []int) error { dst[1] = 7; return nil })))

	before, cause := stats(t).NativeBytes, errors.New("no data")
	require.ErrorIs(t, ndarray.Build(m, []int{4}, func([]int) error { return cause }).Err(), cause)
	assert.Panics(t, func() { ndarray.Build(m, []int{4}, func([]int) error { panic(cause) }) })
	assert.Equal(t, before, stats(t).NativeBytes)
}

func TestBorrowedDataOutlivesClose(t *testing.T) {
	m := root(t)
	a := ndarray.FromSlice(m, []int{1, 2, 3})
	before := stats(t).NativeBytes
	require.NoError(t, ndarray.View(a, func(data []int) error {
		require.NoError(t, m.Close())
		assert.Equal(t, before, stats(t).NativeBytes)
		assert.Equal(t, []int{1, 2, 3}, data)
		return nil
	}))
	assert.Equal(t, before-24, stats(t).NativeBytes)
}

func TestBadDataIsAnError(t *testing.T) {
	m := ndtest.NewManager(t)
	pair := []float32{1, 2}
	fill := func([]byte) error { return nil }
	_, wrongType := ndarray.ToSlice[float64](ndarray.FromSlice(m, pair))
	_, notOne := ndarray.Item[float32](ndarray.FromSlice(m, pair))
	for want, err := range map[string]error{
		"needs 6 elements, and the slice has 2": ndarray.FromSlice(m, pair, 2, 3).Err(),
		"negative size":                         ndarray.FromSlice(m, pair, -1, -2).Err(),
		"too large":                             ndarray.FromSlice(m, []float32{}, 1<<32, 1<<32).Err(),
		"limit of 64":                           ndarray.FromSlice(m, []float32{}, make([]int, 65)...).Err(),
		`unknown dtype "float"`:                 ndarray.BuildBytes(m, "float", nil, fill).Err(),
		"the function is nil":                   ndarray.Build[int](m, nil, nil).Err(),
		"is float32[2], not float64":            wrongType,
		"not one element":                       notOne,
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.ErrorIs(t, ndarray.BuildBytes(m, ndarray.Uint8, []int{1 << 50}, fill).Err(), engine.ErrOutOfMemory)
}

func TestAFailureRidesOnLaterResults(t *testing.T) {
	m := ndtest.NewManager(t)
	bad := m.Zeros(ndarray.Float32, 2, 3).MatMul(m.Zeros(ndarray.Float32, 4, 5))
	require.ErrorContains(t, bad.Err(), "aten::matmul(float32[2 3], float32[4 5]) at ")
	require.ErrorContains(t, bad.Err(), "data_test.go:")
	require.ErrorContains(t, bad.Err(), "cannot be multiplied")
	assert.NotContains(t, bad.Err().Error(), "frame #")

	later := m.Ones(ndarray.Float32, 2).Add(bad.Relu()).Sum()
	_, err := ndarray.ToSlice[float32](later)
	assert.Same(t, bad.Err(), err)
	assert.Nil(t, later.Shape())
	assert.Zero(t, later.Size(0))
	assert.NoError(t, later.Close())
}

func TestNilAndZeroValuesAreErrors(t *testing.T) {
	good := ndtest.NewManager(t).Ones(ndarray.Float32, 2)
	for _, a := range []*ndarray.NDArray{nil, {}} {
		_, err := ndarray.ToSlice[float32](a)
		for _, err := range []error{err, a.Err(), a.Relu().Err(), good.Add(a).Err(), a.Close(), root(t).Share(a).Err(), root(t).SetVariable("x", a)} {
			assert.ErrorContains(t, err, "nil or zero-value array")
		}
		assert.Zero(t, a.RefCount()+a.Size(0)+len(a.Shape())+len(a.DType()))
	}
	for _, m := range []*ndarray.NDManager{nil, {}} {
		_, err := m.Call("aten::relu", good)
		for _, err := range []error{
			err, m.Zeros(ndarray.Int8).Err(), ndarray.FromSlice(m, []int{1}).Err(), m.Share(good).Err(), m.Close(),
			m.NewSubManager().Ones(ndarray.Int8).Err(), m.Scope(func(*ndarray.NDManager) error { return nil }),
			m.Variable("x").Err(), m.SetVariable("x", good), m.DeleteVariable("x"),
		} {
			assert.ErrorContains(t, err, "nil or zero-value manager")
		}
	}
}
