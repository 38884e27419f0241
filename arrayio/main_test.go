package arrayio_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type arrays = map[string]*ndarray.NDArray

func fixture(name string) string { return filepath.Join("testdata", name) }

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// expected returns what scripts/fixtures/arrayio.py says that each of its files holds.
func expected(t *testing.T, dir string) (files map[string]map[string]string) {
	t.Helper()
	require.NoError(t, json.Unmarshal(readFile(t, filepath.Join(dir, "expected.json")), &files))
	require.NotEmpty(t, files)
	return files
}

// describe gives each array's type, shape and bytes as that script does.
func describe(t *testing.T, all arrays) map[string]string {
	t.Helper()
	out := map[string]string{}
	for name, a := range all {
		require.NoError(t, ndarray.ViewBytes(a, func(data []byte) error {
			out[name] = fmt.Sprintf("%s %v %x", a.DType(), a.Shape(), data)
			return nil
		}))
	}
	return out
}

func filesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}
