//go:build models

package model_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestTracedCheckpointsMatchPythonFrom256Goroutines(t *testing.T) {
	for name, inputs := range map[string][]string{
		"minilm":   {"input_ids", "attention_mask"},
		"resnet50": {"pixel_values"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := testenv.Models(t, "export/torchscript", name)
			m := ndtest.NewManager(t)
			arrays, err := arrayio.Load(m, filepath.Join(dir, "cases.npz"))
			require.NoError(t, err)
			net, err := model.Load(filepath.Join(dir, "model.pt"))
			require.NoError(t, err)
			defer net.Close()

			// Neighbours send different cases, so an answer that reaches the wrong caller shows.
			cases := len(arrays) / (len(inputs) + 1)
			require.Greater(t, cases, 1)
			var callers sync.WaitGroup
			for caller := range 256 {
				array := func(name string) *ndarray.NDArray { return arrays[fmt.Sprintf("%d.%s", caller%cases, name)] }
				callers.Go(func() {
					assert.NoError(t, m.Scope(func(m *ndarray.NDManager) error {
						var args []any
						for _, input := range inputs {
							args = append(args, array(input))
						}
						out, err := net.Predict(t.Context(), m, args...)
						if err != nil {
							return err
						}
						assert.Equal(t, array("want").Shape(), out.Array().Shape())
						gaps, err := ndarray.ToSlice[float32](out.Array().Sub(array("want")).Abs())
						if err == nil {
							assert.True(t, slices.Max(gaps) <= 1e-4, "off by %g", slices.Max(gaps))
						}
						return err
					}))
				})
			}
			callers.Wait()
		})
	}
}

func TestRandomTorchScriptProgramsMatchEagerMode(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testenv.Models(t, "export/random_scripts", "120"), "*.pt"))
	require.NoError(t, err)
	require.Len(t, paths, 120)
	for _, path := range paths { // The source of each is beside it.
		t.Run(filepath.Base(path), func(t *testing.T) { replayBothWays(t, path, 1e-5) })
	}
}
