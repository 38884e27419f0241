package ndarray_test

import (
	"context"
	"math"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestAScalarNeverWrapsAround(t *testing.T) {
	m := ndtest.NewManager(t)
	pixels := ndarray.FromSlice(m, []uint8{0, 44, 255})
	for _, a := range []*ndarray.NDArray{
		pixels.AddScalar(300), pixels.MulScalar(-1), pixels.RemainderScalar(256), pixels.ClampMin(-1), pixels.FullLike(-1),
		pixels.MaskedFill(pixels.EqScalar(0), 256), m.Full(ndarray.Int8, 128, 1), m.Full(ndarray.Int64, 1<<63),
		m.Ones(ndarray.Int64).AddScalar(1e30), m.Arange(ndarray.Uint8, 0, 257, 1), m.Linspace(ndarray.Int8, 0, 200, 3),
	} {
		assert.ErrorContains(t, a.Err(), "does not fit")
	}
	assert.ErrorContains(t, m.Arange(ndarray.Int64, 0, 2, 0.5).Err(), "whole numbers")
	assert.Equal(t, 256, m.Arange(ndarray.Uint8, 0, 256, 1).Size(0))

	ndtest.AssertValues(t, []bool{true, true, true}, pixels.LtScalar(300), 0)
	ndtest.AssertValues(t, []bool{false, false, false}, pixels.EqScalar(300), 0)
	ndtest.AssertValues(t, []bool{true, true, true}, pixels.GtScalar(-1), 0)
	ndtest.AssertValues(t, []bool{true}, m.Full(ndarray.Int32, math.MaxInt32).LtScalar(1<<31), 0)
	ndtest.AssertValues(t, []float32{0, 44.0 / 510, 0.5}, pixels.DivScalar(510), 1e-6)
	ndtest.AssertValues(t, []int64{1<<62 + 2}, ndarray.FromSlice(m, []int64{1<<62 + 1}).AddScalar(1), 0)
}

func TestRandomNumbersIgnoreOtherGoroutines(t *testing.T) {
	draw := func() []float32 {
		m := root(t, ndarray.WithSeed(5))
		var drawn []float32
		for range 50 {
			more, err := ndarray.ToSlice[float32](m.Randn(ndarray.Float32, 3))
			assert.NoError(t, err)
			drawn = append(drawn, more...)
		}
		return drawn
	}
	want := draw()
	assert.NotEqual(t, want[:3], want[3:6])
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { assert.Equal(t, want, draw()) })
	}
	group.Wait()
}

func TestALargeDrawUsesTheStreamOnce(t *testing.T) {
	// This looks small, so it starts inline, and is then repeated through the gate.
	large := root(t, ndarray.WithSeed(5)).RandPerm(ndarray.Int64, 40_000)
	small := root(t, ndarray.WithSeed(5)).RandPerm(ndarray.Int32, 40_000)
	ndtest.AssertEqual(t, small.To(ndarray.Int64), large)
}

func TestEveryOperatorFailsOnAnArrayThatCannotBeUsed(t *testing.T) {
	m := ndtest.NewManager(t)
	closed := m.Ones(ndarray.Float32, 2)
	require.NoError(t, closed.Close())
	arrayType := reflect.TypeFor[*ndarray.NDArray]()
	for _, receiver := range []any{
		closed, m.Zeros("wrong"), (*ndarray.NDArray)(nil), new(ndarray.NDArray), (*ndarray.NDManager)(nil), new(ndarray.NDManager),
	} {
		value := reflect.ValueOf(receiver)
		for i := range value.NumMethod() {
			method, name := value.Method(i), value.Type().Method(i).Name
			args := make([]reflect.Value, method.Type().NumIn())
			for j := range args {
				args[j] = reflect.Zero(method.Type().In(j))
			}
			if method.Type().IsVariadic() {
				args = args[:len(args)-1]
			}
			for _, result := range method.Call(args) {
				if result.Type() == arrayType {
					assert.Error(t, result.Interface().(*ndarray.NDArray).Err(), name)
				} else if result.Type() == reflect.TypeFor[error]() && name != "Close" {
					assert.False(t, result.IsNil(), name)
				}
			}
		}
	}
	assert.ErrorIs(t, ndarray.Cat(0, m.Ones(ndarray.Float32, 2), closed).Err(), ndarray.ErrClosed)
	assert.Error(t, ndarray.Cat(0).Err())
	assert.Error(t, ndarray.Stack(0, nil).Err())
}

func TestIndexExplainsMistakes(t *testing.T) {
	m := ndtest.NewManager(t)
	a := m.Zeros(ndarray.Float32, 2, 3)
	for want, items := range map[string][]any{
		"index 3 dimensions":      {0, 0, 0},
		"out of range":            {0, 3},
		"out of bounds":           {[]int{2}},
		"step of 0":               {ndarray.All().Step(0)},
		"more than one Ellipsis":  {ndarray.Ellipsis(), ndarray.Ellipsis()},
		"item 1 is a string":      {0, "1:3"},
		"item 0 is a <nil>":       {nil},
		"nil or zero-value array": {(*ndarray.NDArray)(nil)},
		"convert positions":       {m.Zeros(ndarray.Uint8, 2)},
		"mask with no dimensions": {m.Ones(ndarray.Bool)},
	} {
		ndtest.NoLeak(t, m, func() { assert.ErrorContains(t, a.Index(items...).Err(), want) })
	}
}

func TestIndexTakesExtremeSpans(t *testing.T) {
	a := ndtest.NewManager(t).Arange(ndarray.Int64, 0, 4, 1)
	ndtest.AssertValues(t, []int{0, 1, 2, 3}, a.Index(ndarray.Range(math.MinInt, math.MaxInt)), 0)
	ndtest.AssertValues(t, []int{0}, a.Index(ndarray.All().Step(math.MaxInt)), 0)
	ndtest.AssertValues(t, []int{3}, a.Index(ndarray.All().Step(math.MinInt)), 0)
}

func TestIndexLeavesOnlyItsResultInTheNewestManager(t *testing.T) {
	m := ndtest.NewManager(t)
	table := m.Arange(ndarray.Int64, 0, 12, 1).Reshape(3, 2, 2)
	ndtest.NoLeak(t, m, func() {
		require.NoError(t, m.Scope(func(request *ndarray.NDManager) error {
			rows := ndarray.FromSlice(request, []int{2, 0})
			ndtest.AssertValues(t, []int{11, 9, 3, 1}, table.Index(rows, ndarray.All().Step(-1), 1), 0)
			return nil
		}))
		require.NoError(t, table.Index().Close())
	})
	require.NoError(t, table.Err())
}

func TestStringIsSafeOnAnyArray(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	m := ndtest.NewManager(t, ndarray.WithContext(ctx))
	closed, one := m.Ones(ndarray.Float32, 2), m.Ones(ndarray.Float32)
	require.NoError(t, closed.Close())
	assert.Contains(t, closed.String(), "use after Close")
	assert.Contains(t, m.Zeros("wrong").String(), "unknown dtype")
	assert.Contains(t, (*ndarray.NDArray)(nil).String(), "nil or zero-value")

	vast, deep := one.Expand(1<<50), one.Expand(slices.Repeat([]int{2}, 40)...)
	cancel()
	ndtest.NoLeak(t, m, func() {
		assert.Equal(t, "tensor([1., 1., 1.,  ..., 1., 1., 1.])", vast.String())
		assert.Contains(t, deep.String(), "size=(2, 2, ")
	})
}
