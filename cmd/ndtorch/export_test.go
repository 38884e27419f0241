package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func pipelineFixture(name string) string {
	return filepath.Join(testenv.Root(), "pipeline", "testdata", name)
}

// interpreter returns a shell script that stands where Python would.
func interpreter(t *testing.T, commands string) string {
	path := filepath.Join(t.TempDir(), "python")
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+commands+"\n"), 0o755))
	return path
}

func assertEmpty(t *testing.T, dir string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, entries)
}

func TestAnExportThatFailsSaysWhyAndLeavesNothing(t *testing.T) {
	albert, idle := pipelineFixture("albert"), " --python "+interpreter(t, "")
	cached := filepath.Join(t.TempDir(), "models--a--b", "snapshots")
	require.NoError(t, os.MkdirAll(cached, 0o777))
	cases := map[string]string{
		albert:                                                "name a new folder with --output",
		albert + " -o new --tower both":                       "--tower is text or image",
		albert + " -o new --max-tokens 0":                     "--max-tokens is at least 8",
		albert + " -o new":                                    "pip install torch transformers",
		albert + " -o new --python nowhere":                   "--python nowhere cannot be run",
		albert + " -o " + cached + "/new" + idle:              "in the hub's cache",
		albert + " -o " + albert + idle:                       "is there already",
		"owner/name -o new" + idle:                            "hf://OWNER/NAME",
		albert + "/config.json -o new" + idle:                 "is a file",
		pipelineFixture("exported/padded") + " -o new" + idle: "no weights that Python reads",
		albert + " -o new --python " + interpreter(t, "echo broken >&2; exit 3"):                             "(exit status 3)\nbroken",
		albert + " -o new --python " + interpreter(t, `echo chatter; echo 'ndtorch-export:{"error": "no"}'`): "ndtorch export: no\n",
	}
	t.Chdir(t.TempDir())
	t.Setenv("PATH", "")
	t.Setenv("TMPDIR", ".")
	for line, want := range cases {
		_, stderr, status := ndtorch(t, append([]string{"export"}, strings.Fields(line)...)...)
		assert.NotZero(t, status, line)
		assert.Contains(t, stderr, want)
		assertEmpty(t, ".")
	}
}

func TestAnInterruptedExportEndsPython(t *testing.T) {
	started, parent := filepath.Join(t.TempDir(), "started"), t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	status := make(chan int)
	python := interpreter(t, "touch "+started+"; read never")
	go func() {
		status <- execute(ctx, []string{"export", pipelineFixture("albert"), "-o", parent + "/new", "--python", python}, io.Discard, io.Discard)
	}()
	assert.Eventually(t, func() bool { _, err := os.Stat(started); return err == nil }, time.Minute, time.Millisecond)
	cancel()
	assert.Equal(t, exitFailure, <-status)
	assertEmpty(t, parent)
}
