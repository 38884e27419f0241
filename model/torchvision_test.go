//go:build torchvision

package model_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// `make test-versions` runs this, on a libtorch that torchvision is built for.
func TestTorchvisionNMSRunsAfterLoadOps(t *testing.T) {
	dir := testenv.Models(t, "export/nms")
	files := []string{filepath.Join(dir, "scripted.pt"), filepath.Join(dir, "exported.pt2")}
	for _, file := range files {
		_, err := model.Load(file)
		assert.ErrorContains(t, err, "torchvision::nms")
		assert.ErrorContains(t, err, "LoadOps")
	}

	library, err := os.ReadFile(filepath.Join(dir, "library.txt"))
	require.NoError(t, err)
	eng, err := engine.Get()
	require.NoError(t, err)
	require.NoError(t, eng.LoadOps(string(library)))

	m := ndtest.NewManager(t)
	arrays, err := arrayio.Load(m, filepath.Join(dir, "case.npz"))
	require.NoError(t, err)
	kept := func(a *ndarray.NDArray) []int64 {
		indices, err := ndarray.ToSlice[int64](a)
		require.NoError(t, err)
		return indices
	}
	results, err := m.Call("torchvision::nms", arrays["boxes"], arrays["scores"], 0.3)
	require.NoError(t, err)
	assert.Equal(t, kept(arrays["want"]), kept(results[0].(*ndarray.NDArray)))

	for _, file := range files {
		net, err := model.Load(file)
		require.NoError(t, err)
		defer net.Close()
		out, err := net.Predict(t.Context(), m, arrays["boxes"], arrays["scores"])
		require.NoError(t, err)
		assert.Equal(t, kept(arrays["want"]), kept(out.Array()), file)
	}
}
