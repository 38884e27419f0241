//go:build models

package model_test

import (
	"path/filepath"
	"testing"

	"github.com/ndtorch/ndtorch/internal/testenv"
)

func replayCheckpoints(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			replayBothWays(t, filepath.Join(testenv.Models(t, "export_checkpoints", name), name+".pt2"), 1e-4)
		})
	}
}

func TestExportedCheckpointsMatchPython(t *testing.T) {
	replayCheckpoints(t, "minilm", "distilbert", "distilgpt2", "t5", "resnet50", "vit", "whisper", "wav2vec2")
}
