//go:build models

package model_test

import (
	"path/filepath"
	"testing"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestExportedCheckpointsMatchPython(t *testing.T) {
	for _, name := range []string{"minilm", "distilbert", "distilgpt2", "t5", "resnet50", "vit", "whisper", "wav2vec2"} {
		t.Run(name, func(t *testing.T) {
			replayBothWays(t, filepath.Join(testenv.Models(t, "export/checkpoints", name), name+".pt2"), 1e-4)
		})
	}
}
