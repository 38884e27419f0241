package release_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A job is a line of jobs.txt or stopped.txt.
type job struct {
	output, model string
	flags         []string
}

func parseJob(line string) job {
	words := strings.Fields(line)
	return job{words[0], words[1], words[2:]}
}

// do runs a job in dir, and returns what it printed.
func (c command) do(t *testing.T, dir string, j job, more ...string) string {
	args := slices.Concat([]string{"run", testdata("models", j.model), "--output", j.output}, j.flags, more)
	return must(t, dir, string(c), args...)
}

// rowsOf returns a file's bytes. Those of a Parquet file name its writer, so for one it returns a job's result on it.
func (c command) rowsOf(t *testing.T, dir, name string) string {
	if filepath.Ext(name) != ".parquet" {
		return read(t, dir, name)
	}
	rows := filepath.Join(t.TempDir(), "rows.jsonl")
	c.do(t, dir, job{rows, "double.pt2", []string{"--input", name}})
	return read(t, rows)
}

// testJobs repeats each job on the files that the release wrote. The models' arithmetic is exact on any CPU.
func (c command) testJobs(t *testing.T, record string) {
	files, dir := filepath.Join(record, "files"), t.TempDir()
	for _, line := range lines(t, record, "jobs.txt") {
		j := parseJob(line)
		c.do(t, files, job{filepath.Join(dir, j.output), j.model, j.flags})
		assert.Equal(t, c.rowsOf(t, files, j.output), c.rowsOf(t, dir, j.output), line)
	}
}

// testStoppedJobs expects what the release wrote when it did each job without a stop.
func (c command) testStoppedJobs(t *testing.T, record string) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(record, "stopped"))))
	for _, line := range lines(t, record, "stopped.txt") {
		j := parseJob(line)
		assert.Contains(t, c.do(t, dir, j, "--resume", "--skip-bad-rows"), "resuming after 2 rows", line)
		assert.Equal(t, c.rowsOf(t, filepath.Join(record, "files"), j.output), c.rowsOf(t, dir, j.output), line)
	}
}
