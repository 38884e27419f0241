package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/file"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndtest"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/tokenizer"
)

func errorOf[T any](_ T, err error) error { return err }

func TestEveryLoaderKnowsAGGUFFile(t *testing.T) {
	const gguf = "GGUF\x03\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	root := t.TempDir()
	for name, content := range map[string]string{
		"alone/model-Q4_K_M.gguf": gguf,
		"unnamed/sha256-0123":     gguf,
		"configured/q8.gguf":      gguf, "configured/config.json": `{"model_type": "phi3"}`,
		"texts.txt": "A text.\n",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o644))
	}
	t.Chdir(root)
	for _, path := range []string{"alone/model-Q4_K_M.gguf", "unnamed/sha256-0123", "alone", "unnamed", "configured"} {
		for loader, err := range map[string]error{
			"model":      errorOf(model.Load(path)),
			"model FS":   errorOf(model.LoadFS(os.DirFS(root), path)),
			"generate":   errorOf(generate.Load(path)),
			"embedder":   errorOf(pipeline.LoadEmbedder(path, pipeline.WithFS(os.DirFS(root)))),
			"classifier": errorOf(pipeline.LoadClassifier(path)),
			"tokenizer":  errorOf(tokenizer.Load(path)),
		} {
			assert.ErrorIs(t, err, file.ErrGGUF, "%s of %s", loader, path)
		}
		job := []string{"run", path, "--input", "texts.txt", "--output", "out.jsonl"}
		for _, line := range [][]string{
			{"inspect", path}, {"chat", path, "--prompt", "Hi"}, {"bench", path},
			job, append(job, "--task", "generate"), append(job, "--max-tokens", "8"),
		} {
			_, stderr, status := ndtorch(t, line...)
			assert.Equal(t, exitFailure, status, line)
			assert.Regexp(t, "GGUF.*ndtorch quantize", stderr, line)
		}
	}
	assert.ErrorIs(t, errorOf(arrayio.Load(ndtest.NewManager(t), "unnamed/sha256-0123")), file.ErrGGUF)
}
