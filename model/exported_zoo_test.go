//go:build models && zoo

package model_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
)

func TestExportedZooMatchesPython(t *testing.T) {
	dir := testenv.Models(t, "export/zoo")
	unexported, err := os.ReadFile(filepath.Join(dir, "unexported.txt"))
	require.NoError(t, err)
	t.Logf("Python could not export:\n%s", unexported)

	paths, err := filepath.Glob(filepath.Join(dir, "*.pt2"))
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(paths), 120, "most of the zoo should export in all three forms")
	keepVmap := []string{"falcon-strict.pt2", "mamba.pt2", "mamba-strict.pt2"}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			if slices.Contains(keepVmap, filepath.Base(path)) {
				_, err := model.Load(path)
				require.ErrorContains(t, err, "call run_decompositions()")
				return
			}
			replayBothWays(t, path, 1e-4)
			assert.False(t, open(t, path).Signature().Stateful)
		})
	}
}
