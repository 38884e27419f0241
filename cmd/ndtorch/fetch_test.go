package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/fakehub"
)

func TestFetchPrintsTheFolder(t *testing.T) {
	h := fakehub.Start(t)
	commit := h.Publish("owner/model", "main", fakehub.Files{"config.json": "{}", "model.safetensors": strings.Repeat("w", 1000)})
	dir := filepath.Join(h.Cache, "models--owner--model", "snapshots", commit)

	stdout, stderr, status := ndtorch(t, "fetch", "owner/model")
	require.Zero(t, status, stderr)
	assert.Equal(t, dir+"\n", stdout)
	assert.Regexp(t, `(?s)^Downloading owner/model\n.*100%.*\n$`, stderr)

	stdout, stderr, status = ndtorch(t, "fetch", "hf://owner/model")
	assert.Zero(t, status)
	assert.Equal(t, dir+"\n", stdout)
	assert.Empty(t, stderr)

	for arg, want := range map[string]string{"hf://owner/model@main": dir, "owner/model": "owner/model"} {
		path, err := resolveModel(t.Context(), arg)
		require.NoError(t, err)
		assert.Equal(t, want, path)
	}
}

func TestCommandsThatTakeAModelAskTheHub(t *testing.T) {
	fakehub.Start(t)
	for _, line := range []string{"fetch", "inspect", "bench", "run --input rows.csv --output scores.csv"} {
		stdout, stderr, status := ndtorch(t, append(strings.Fields(line), "hf://owner/misspelt")...)
		assert.Equal(t, exitFailure, status, line)
		assert.Contains(t, stderr, `hub: fetch "owner/misspelt": not found; check the spelling`, line)
		assert.Empty(t, stdout, line)
	}
}
