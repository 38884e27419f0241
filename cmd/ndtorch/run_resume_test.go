package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// resume is run with --resume, which may leave a hidden folder.
func (d jobDir) resume(status int, line string) string {
	d.Helper()
	var stderr bytes.Buffer
	require.Equal(d, status, execute(d.Context(), d.args(line+" --resume"), io.Discard, &stderr), "%s\n%s", line, &stderr)
	return stderr.String()
}

const stoppedRows = "the fox\ndog\ncaf\xe9\nthe dog\n"

// stopped returns a folder in which a bad row has ended the job.
func stopped(t *testing.T) (d jobDir, line string) {
	d, line = newTaskDir(t), "model -i x.txt -o y.csv --batch-size 1"
	require.NoError(t, os.CopyFS("model", os.DirFS(filepath.Join(d.models, "bert"))))
	d.models = "."
	d.write("x.txt", stoppedRows)
	assert.Contains(t, d.resume(1, line), "the progress is kept in .y.csv.progress")
	assert.NoFileExists(t, "y.csv")
	return d, line
}

func TestResumeRefusesAJobThatChanged(t *testing.T) {
	d, line := stopped(t)
	assert.Contains(t, d.resume(1, line+" --prefix a"), "the flags changed: --prefix was added; undo that, or remove .y.csv.progress to start again")
	assert.Contains(t, d.resume(1, line+" --batch-size 2"), `--batch-size was "1", and is now "2"`)
	assert.Contains(t, d.resume(1, line+" --shard 0/2"), "--shard was added")
	for _, c := range []struct{ path, old, new, want string }{
		{"x.txt", "fox", "fix", "the input x.txt changed"},
		{"model/2_Dense/config.json", " ", "\t", "the model changed"},
		{".y.csv.progress/progress.json", `"version": 2`, `"version": 3`, "it has version 3 and this ndtorch reads version 2"},
		{".y.csv.progress/progress.json", "}", "", "progress.json is damaged; remove that folder"},
		{".y.csv.progress/output", "\n", "", `its file "output" is missing or cut short`},
	} {
		before := d.read(c.path)
		info, err := os.Stat(c.path)
		require.NoError(t, err)
		d.write(c.path, strings.Replace(before, c.old, c.new, 1))
		require.NoError(t, os.Chtimes(c.path, info.ModTime(), info.ModTime()))
		assert.Contains(t, d.resume(1, line), c.want)
		d.write(c.path, before) // with another time, as a new machine's copy has
	}
	lock := flock.New(".y.csv.progress/lock")
	require.NoError(t, lock.Lock())
	assert.Contains(t, d.resume(1, line), "another process is running the job")
	require.NoError(t, lock.Close())

	d.write("model/README.md", "")
	assert.Regexp(t, `^resuming after 2 rows\nskipped .*\nwrote 3 rows`, d.resume(0, line+" --skip-bad-rows"))
	d.run(0, "model -i x.txt -o whole.csv --skip-bad-rows")
	assert.Equal(t, d.read("whole.csv"), d.read("y.csv"))
}

func TestResumeLeavesAFinishedJobAlone(t *testing.T) {
	d := newJobDir(t)
	const line, done = "double.pt2 -i x.csv -o y.csv", "already the result of this job"
	d.write("x.csv", "1,2\n")
	d.write("y.csv", "old")
	assert.Empty(t, d.resume(0, line))
	info, err := os.Stat("y.csv")
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())
	marks := unix.Setxattr("x.csv", "user.trial", nil, 0) == nil // Not every file system has them.
	assert.Equal(t, marks, strings.Contains(d.resume(0, line), done))

	d.write("y.csv", "edited")
	assert.Empty(t, d.resume(0, line))
	d.write("x.csv", "3,4\n")
	assert.Empty(t, d.resume(0, line))
	assert.Equal(t, "output_0_0,output_0_1\n6,8\n", d.read("y.csv"))
	assert.NoDirExists(t, ".y.csv.progress")
}

func TestResumeKeepsNothingOfAJobThatNeverBegan(t *testing.T) {
	d := newJobDir(t)
	d.write("x.csv", "1,2\n")
	assert.Contains(t, d.run(1, "double.pt2 -i x.csv -o y.csv --select logits --resume"), "no output")
	assert.Contains(t, d.run(1, "running.pt -i x.csv -o y.csv --resume"), "cannot be resumed")
	for _, flags := range []string{"-i - -o y.csv", "-i x.csv -o -", "-i x.csv -o y.csv --batch-size 0"} {
		assert.Contains(t, d.run(2, "double.pt2 --resume "+flags), "--resume need")
	}
}
