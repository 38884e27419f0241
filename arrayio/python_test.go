//go:build models

package arrayio_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestInterchangeWithPython(t *testing.T) {
	theirs, ours := testenv.Models(t, "fixtures/arrayio"), t.TempDir()
	for name, want := range expected(t, theirs) {
		loaded, err := arrayio.Load(ndtest.NewManager(t), filepath.Join(theirs, name))
		require.NoError(t, err)
		assert.Equal(t, want, describe(t, loaded), name)
		if ext := filepath.Ext(name); ext != ".pt" && ext != ".json" {
			require.NoError(t, arrayio.Save(filepath.Join(ours, name), loaded))
		}
	}
	out, err := testenv.Script(t, "ci/arrayio_check", filepath.Join(theirs, "expected.json"), ours).CombinedOutput()
	require.NoError(t, err, "%s", out)
}
