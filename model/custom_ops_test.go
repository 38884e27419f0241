package model_test

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// buildCustomOps compiles testdata/custom_ops.cpp against the runtime's libtorch.
func buildCustomOps(t *testing.T) string {
	t.Helper()
	dir, err := home.Find("")
	require.NoError(t, err)
	record, err := os.ReadFile(filepath.Join(dir, "runtime.json"))
	require.NoError(t, err)
	var runtime struct{ Libtorch string }
	require.NoError(t, json.Unmarshal(record, &runtime))

	library := filepath.Join(t.TempDir(), "libcustom.so")
	out, err := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("CXX"), "c++"), "-std=c++20", "-shared", "-fPIC",
		"-isystem", filepath.Join(runtime.Libtorch, "include"), "testdata/custom_ops.cpp",
		"-L", filepath.Join(runtime.Libtorch, "lib"), "-ltorch_cpu", "-lc10", "-o", library).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return library
}

func TestExportedCustomOperatorsRunAfterLoadOps(t *testing.T) {
	if !testenv.Child(t) { // A library stays loaded.
		return
	}
	_, err := model.Load(exportedPath("custom"))
	require.ErrorContains(t, err, "fixtures::bump_, fixtures::scale")
	require.ErrorContains(t, err, "LoadOps")

	e, err := engine.Get()
	require.NoError(t, err)
	require.NoError(t, e.LoadOps(buildCustomOps(t)))
	replayBothWays(t, exportedPath("custom"), 0)
	replayBothWays(t, exportedPath("custom_decomposed"), 0)

	m := ndtest.NewManager(t)
	x := ndarray.FromSlice(m, []float32{1, 2})
	results, err := m.Call("fixtures::scale", x, ndarray.Kw("factor", 3))
	require.NoError(t, err)
	ndtest.AssertValues(t, []float32{3, 6}, results[0].(*ndarray.NDArray), 0)
	_, err = m.Call("fixtures::bump_", x)
	require.ErrorContains(t, err, "writes to its argument x")
}
