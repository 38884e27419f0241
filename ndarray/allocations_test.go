//go:build !race

// Under the race detector, sync.Pool drops items at random.

package ndarray_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestAnOperatorIsOneAllocation(t *testing.T) {
	m := ndtest.NewManager(t)
	a := m.Ones(ndarray.Float32, 4, 4)
	for name, op := range map[string]func() *ndarray.NDArray{
		"Add":       func() *ndarray.NDArray { return a.Add(a) },
		"AddScalar": func() *ndarray.NDArray { return a.AddScalar(2) },
		"Cat":       func() *ndarray.NDArray { return ndarray.Cat(0, a, a) },
		"Linear":    func() *ndarray.NDArray { return a.Linear(a, nil) },
		"Reshape":   func() *ndarray.NDArray { return a.Reshape(2, 8) },
		"Sum":       func() *ndarray.NDArray { return a.Sum() },
		"To":        func() *ndarray.NDArray { return a.To(ndarray.Int64) },
		"Zeros":     func() *ndarray.NDArray { return m.Zeros(ndarray.Float32, 16) },
	} {
		require.NoError(t, op().Err())
		assert.Equal(t, 1.0, testing.AllocsPerRun(100, func() { _ = op().Close() }), name)
	}
}
