package ndarray_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func stats(t testing.TB) engine.Stats {
	t.Helper()
	e, err := engine.Get()
	require.NoError(t, err)
	return e.Stats()
}

func values[T ndarray.Element](t testing.TB, a *ndarray.NDArray) []T {
	t.Helper()
	data, err := ndarray.ToSlice[T](a)
	require.NoError(t, err)
	return data
}

func root(t testing.TB, options ...ndarray.Option) *ndarray.NDManager {
	t.Helper()
	m, err := ndarray.NewManager(options...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m
}
