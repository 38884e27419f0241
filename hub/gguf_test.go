package hub

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/internal/file"
	"github.com/ndtorch/ndtorch/internal/testing/fakehub"
)

func TestARepositoryOfGGUFFilesIsToldApart(t *testing.T) {
	quantized := fakehub.Files{"README.md": "hi", "Q4/model-00001-of-00002.GGUF": "GGUF"}
	for _, files := range []fakehub.Files{quantized, with(quantized, fakehub.Files{configFile: "{}"})} {
		h, store, commit := serve(t, files)
		assert.ErrorIs(t, fetchError(t, repo), file.ErrGGUF)
		assert.ErrorIs(t, fetchError(t, repo+"/model.gguf"), file.ErrGGUF)
		assert.Empty(t, ranges(h))

		write(t, store.file(commit, "model.gguf"), "GGUF")
		t.Setenv("HF_HUB_OFFLINE", "1")
		assert.ErrorIs(t, fetchError(t, repo+"@"+commit), file.ErrGGUF, "as Python cached it")
	}

	h, _, _ := serve(t, with(small, quantized))
	requireFetch(t, repo, small)

	h.Mirror = true
	h.Publish("owner/model-GGUF", "main", quantized)
	assert.ErrorIs(t, fetchError(t, "owner/model-GGUF"), file.ErrGGUF)
	assert.NotErrorIs(t, fetchError(t, "owner/other"), file.ErrGGUF)
}
