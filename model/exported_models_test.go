//go:build models

package model_test

import (
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
)

func TestExportedCheckpointsMatchPython(t *testing.T) {
	for _, name := range []string{"minilm", "distilbert", "distilgpt2", "t5", "resnet50", "vit", "whisper", "wav2vec2"} {
		t.Run(name, func(t *testing.T) {
			replayBothWays(t, filepath.Join(testenv.Models(t, "export/checkpoints", name), name+".pt2"), 1e-4)
		})
	}
}

func TestAsManyCopiesLoadAtOnceAsFitUnderTheLimit(t *testing.T) {
	path := filepath.Join(testenv.Models(t, "export/checkpoints", "minilm"), "minilm.pt2")
	if !testenv.Child(t, "NDTORCH_MEMORY_LIMIT=320MiB") { // A copy takes 87 MiB.
		return
	}
	require.NoError(t, open(t, path).Close())
	before := testenv.Status(t, "VmRSS")
	var loaded atomic.Int32
	var wg sync.WaitGroup
	for range 32 {
		wg.Go(func() {
			net, err := model.Load(path)
			if err != nil {
				assert.ErrorIs(t, err, engine.ErrOutOfMemory)
				return
			}
			loaded.Inc()
			t.Cleanup(func() { assert.NoError(t, net.Close()) })
		})
	}
	wg.Wait()
	assert.EqualValues(t, 3, loaded.Load())
	t.Logf("RSS was %d KiB, and peaked at %d", before, testenv.Status(t, "VmHWM"))
	assert.Less(t, testenv.Status(t, "VmHWM")-before, 400<<10)
}
