//go:build models

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/pipeline"
)

// assertEmbedsAsPython compares an exported folder with the want.json of another.
func assertEmbedsAsPython(t *testing.T, dir, results string) {
	want := reference.PipelineResults(t, results)
	e, err := pipeline.LoadEmbedder(dir)
	require.NoError(t, err)
	defer e.Close()
	got, err := e.Embed(t.Context(), want.Texts)
	require.NoError(t, err)
	require.NotEmpty(t, want.Vectors)
	for i := range want.Vectors {
		assert.InDeltaSlice(t, want.Vectors[i], got[i], 1e-5)
	}
}

func TestTheCommandInTheErrorMakesAnUnknownFamilyWork(t *testing.T) {
	python := testenv.Python(t)
	t.Chdir(t.TempDir())
	require.NoError(t, os.CopyFS("albert", os.DirFS(pipelineFixture("albert"))))
	require.NoError(t, os.WriteFile("torch.py", []byte("raise SystemExit('the working directory was imported')"), 0o644))
	_, err := pipeline.LoadEmbedder("albert")
	require.Error(t, err)
	_, line, _ := strings.Cut(err.Error(), "\n  ndtorch ")
	_, stderr, status := ndtorch(t, append(strings.Fields(line), "--python", python)...)
	require.Zero(t, status, stderr)
	assert.Contains(t, stderr, "pipeline.LoadEmbedder (--task embed), which runs texts of any lengths together")
	assertEmbedsAsPython(t, "exported", "albert")
}

func TestExportGivesTheCommandThatInstallsAMissingPackage(t *testing.T) {
	bare := interpreter(t, `exec '`+testenv.Python(t)+`' -E -S "$@"`) // It has no site-packages.
	_, stderr, status := ndtorch(t, "export", pipelineFixture("albert"), "-o", filepath.Join(t.TempDir(), "new"), "--python", bare)
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, stderr, "-m pip install 'torch>=2.6,<2.15' 'transformers>=5'")
}
