package stress_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func fixture(name string) string { return filepath.Join(testenv.Root(), "model", "testdata", name) }

func contents(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func started(t require.TestingT) *engine.Engine {
	e, err := engine.Get()
	require.NoError(t, err)
	return e
}

// held returns the statistics that must return to where they were.
func held(t require.TestingT) engine.Stats {
	s := started(t).Stats()
	s.PeakNativeBytes = 0
	return s
}

func open(t testing.TB, path string, options ...model.Option) *model.Model {
	net, err := model.Load(path, options...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, net.Close()) })
	return net
}

// flatten returns all the numbers in an output.
func flatten(out model.Output) ([]float64, error) {
	value, err := out.Value()
	switch value := value.(type) {
	case *ndarray.NDArray:
		return ndarray.ToSlice[float64](value.To(ndarray.Float64))
	case int64:
		return []float64{float64(value)}, nil
	}
	var all []float64
	for i := 0; i < out.Len() && err == nil; i++ {
		var part []float64
		part, err = flatten(out.Index(i))
		all = append(all, part...)
	}
	return all, err
}
