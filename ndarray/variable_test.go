package ndarray_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestASharedVariableOutlivesItsSetter(t *testing.T) {
	balanced(t)
	setter, reader := root(t), root(t)
	a := ndarray.FromSlice(setter, []int{1})
	require.NoError(t, setter.SetVariable("shared", a))
	assert.Equal(t, 2, a.RefCount())
	require.NoError(t, setter.Close())

	held := reader.Variable("shared")
	require.NoError(t, reader.SetVariable("shared", ndarray.FromSlice(reader, []int{2})))
	assert.Equal(t, []int{1}, values[int](t, held))
	assert.Equal(t, []int{2}, values[int](t, reader.Variable("shared")))
	require.ErrorIs(t, root(t, ndarray.Isolated()).Variable("shared").Err(), ndarray.ErrNoVariable)

	require.NoError(t, reader.DeleteVariable("shared"))
	require.ErrorIs(t, reader.Variable("shared").Err(), ndarray.ErrNoVariable)
	require.ErrorIs(t, reader.DeleteVariable("shared"), ndarray.ErrNoVariable)
}

func TestIsolatedVariablesAreFreedWithTheirManager(t *testing.T) {
	balanced(t)
	m := root(t, ndarray.Isolated())
	require.NoError(t, m.Scope(func(s *ndarray.NDManager) error { return s.SetVariable("own", s.Ones(ndarray.Int64, 2)) }))
	assert.Equal(t, []int{1, 1}, values[int](t, m.NewSubManager().Variable("own")))
	require.ErrorIs(t, root(t).Variable("own").Err(), ndarray.ErrNoVariable)
}

func TestUpdatesAreAtomicAndReadersSeeWholeValues(t *testing.T) {
	m := ndtest.NewManager(t)
	require.NoError(t, m.SetVariable("count", m.Zeros(ndarray.Int64, 2)))
	ndtest.NoLeak(t, m, func() {
		var wg sync.WaitGroup
		for range 16 {
			wg.Go(func() {
				for range 100 {
					assert.NoError(t, m.UpdateVariable("count", func(old *ndarray.NDArray) *ndarray.NDArray { return old.AddScalar(1) }))
					now := m.Variable("count")
					pair, err := ndarray.ToSlice[int](now)
					if assert.NoError(t, err) {
						assert.Equal(t, pair[0], pair[1])
					}
					assert.NoError(t, now.Close())
				}
			})
		}
		wg.Wait()
	})
	assert.Equal(t, []int{1600, 1600}, values[int](t, m.Variable("count")))
}

func TestAFailedUpdateChangesNothing(t *testing.T) {
	m := ndtest.NewManager(t)
	require.NoError(t, m.SetVariable("v", m.Ones(ndarray.Int64, 2)))
	update := func(f func(*ndarray.NDArray) *ndarray.NDArray) error { return m.UpdateVariable("v", f) }

	require.ErrorContains(t, update(func(old *ndarray.NDArray) *ndarray.NDArray { return old.Reshape(3) }), "reshape")
	require.ErrorContains(t, update(func(*ndarray.NDArray) *ndarray.NDArray { return nil }), "nil or zero-value")
	assert.Panics(t, func() { _ = update(func(*ndarray.NDArray) *ndarray.NDArray { panic("f") }) })
	require.NoError(t, update(func(old *ndarray.NDArray) *ndarray.NDArray {
		assert.ErrorContains(t, m.SetVariable("v", old.AddScalar(5)), "would wait for ever")
		return m.Variable("v")
	}))
	assert.Equal(t, []int{1, 1}, values[int](t, m.Variable("v")))
	require.ErrorIs(t, m.UpdateVariable("unset", func(old *ndarray.NDArray) *ndarray.NDArray { return old }), ndarray.ErrNoVariable)
}
