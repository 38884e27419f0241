//go:build models

package hub

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

const miniLM = "sentence-transformers/all-MiniLM-L6-v2"

// loadInPython runs the model with transformers, and returns the folder that it used.
func loadInPython(t *testing.T, name string) string {
	t.Helper()
	cmd := testenv.Script(t, "ci/hub_check", name)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return strings.TrimSpace(string(out))
}

func TestPythonReadsOfflineWhatWeCached(t *testing.T) {
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	dir, err := Fetch(t.Context(), miniLM)
	require.NoError(t, err)
	assert.FileExists(t, dir+"/1_Pooling/config.json")
	assert.NoFileExists(t, dir+"/README.md")
	t.Setenv("HF_HUB_OFFLINE", "1")
	assert.Equal(t, dir, loadInPython(t, miniLM))
}

func TestWeReadOfflineAClassifierThatPythonCached(t *testing.T) {
	const name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	want := loadInPython(t, name)
	t.Setenv("HF_HUB_OFFLINE", "1")
	dir, err := Fetch(t.Context(), name)
	require.NoError(t, err)
	assert.Equal(t, want, dir)
}

func TestWeCompleteAnEmbedderThatPythonCachedInPart(t *testing.T) {
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	want := loadInPython(t, miniLM)
	t.Setenv("HF_HUB_OFFLINE", "1")
	_, err := Fetch(t.Context(), miniLM)
	require.ErrorContains(t, err, "it lacks modules.json", "transformers does not ask for the pooling")

	// With a network, only the small files that transformers does not read are added.
	info, err := os.Stat(want + "/" + weightsFile)
	require.NoError(t, err)
	t.Setenv("HF_HUB_OFFLINE", "0")
	dir, err := Fetch(t.Context(), miniLM, WithProgress(func(_, total int64) { assert.Less(t, total, info.Size()) }))
	require.NoError(t, err)
	assert.Equal(t, want, dir)
	assert.FileExists(t, dir+"/1_Pooling/config.json")
}
