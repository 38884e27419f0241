package job

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/task"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

// doubling is a job that calls meanwhile after its first batch.
func doubling(input, output string, meanwhile func()) Config {
	c := Config{
		Model: filepath.Join(testenv.Root(), "cmd/ndtorch/testdata/run/double.pt2"), Task: task.Predict,
		Inputs: []Named{{Value: input}}, Output: output, Format: sink.FormatOf(output), BatchSize: 10,
	}
	c.Source.Note = func(string, ...any) {}
	c.Progress = func(done, _ int) {
		if done == c.BatchSize {
			meanwhile()
		}
	}
	return c
}

func write(t *testing.T, path, content string) {
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func mustRun(t *testing.T, c Config) {
	_, err := Run(t.Context(), c)
	require.NoError(t, err)
}

// longRows has more bytes than are read ahead.
func longRows(first int) string {
	return strings.Repeat(fmt.Sprintf("%d,2%s\n", first, strings.Repeat(" ", 8000)), 400)
}

// rewrite changes a file in place, and puts its time back.
func rewrite(t *testing.T, path, content string) {
	info, err := os.Stat(path)
	require.NoError(t, err)
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer f.Close()
	_, err = f.WriteString(content)
	require.NoError(t, err)
	require.NoError(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
}

func TestAnInputThatChangesEndsTheJob(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, c := range map[string]struct {
		input  string
		change func()
	}{
		"cut short":      {"x.csv", func() { write(t, "x.csv", "") }},
		"appended to":    {"x.csv", func() { write(t, "x.csv", longRows(1)+"3,4\n") }},
		"rewritten":      {"x.csv", func() { rewrite(t, "x.csv", longRows(3)) }},
		"standard input": {"-", func() { write(t, "x.csv", "") }},
		"replaced":       {"x.npy", func() { require.NoError(t, os.Rename("x.csv", "x.npy")) }},
		"an array":       {"x.npy", func() { rewrite(t, "x.npy", read(t, "x.npy")[:3000]+"other") }},
		"a part":         {"parts", func() { rewrite(t, "parts/1.parquet", "PAR1") }},
		"a new part":     {"parts", func() { write(t, "parts/2.parquet", read(t, "parts/0.parquet")) }},
	} {
		write(t, "x.csv", longRows(1))
		require.NoError(t, os.RemoveAll("parts"))
		require.NoError(t, os.Mkdir("parts", 0o700))
		for _, made := range []string{"x.npy", "parts/0.parquet", "parts/1.parquet"} {
			if strings.HasPrefix(made, c.input) {
				mustRun(t, doubling("x.csv", made, func() {}))
			}
		}
		stdin, err := os.Open("x.csv")
		require.NoError(t, err)
		job := doubling(c.input, "y.csv", c.change)
		job.Source.Stdin, job.Source.StdinFormat = stdin, "csv"
		_, err = Run(t.Context(), job)
		assert.ErrorContains(t, err, "the input changed during the job", name)
		assert.NoFileExists(t, "y.csv", name)
		require.NoError(t, stdin.Close())
	}
}

func TestANewLinkOrPermissionIsNotAChange(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "x.csv", longRows(1))
	mustRun(t, doubling("x.csv", "y.csv", func() { require.NoError(t, os.Link("x.csv", "backup.csv")) }))
	mustRun(t, doubling("x.csv", "y.csv", func() { require.NoError(t, os.Chmod("x.csv", 0o400)) }))
}

func TestRowsOfAChangedInputAreNotSaved(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "x.csv", longRows(1))
	job := doubling("x.csv", "y.csv", nil)
	job.Resume = true
	job.Progress = func(done, _ int) {
		switch done {
		case 50:
			rewrite(t, "x.csv", longRows(3))
		case 390:
			write(t, "x.csv", longRows(1))
		}
	}
	_, err := Run(t.Context(), job)
	require.ErrorContains(t, err, "the input changed during the job")
	write(t, "x.csv", longRows(1))
	job.Progress = func(int, int) {}
	mustRun(t, job)
	assert.Equal(t, "output_0_0,output_0_1\n"+strings.Repeat("2,4\n", 400), read(t, "y.csv"))
}
