package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

// writeEndless makes an npy file of a billion zero rows that takes no room on disk.
func writeEndless(t *testing.T, path string) {
	const rows = 1 << 30
	header, err := arrayfile.NPYHeader(tensor.Float32, []int{rows, 2})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, header, 0o600))
	require.NoError(t, os.Truncate(path, int64(len(header))+8*rows))
}

func TestRunNeverLeavesAPartialOutput(t *testing.T) {
	for name, c := range map[string]struct {
		output string
		signal os.Signal
		want   string
	}{
		"interrupt": {"y.csv", os.Interrupt, "interrupted"},
		"hang up":   {"y.csv", syscall.SIGHUP, "interrupted"},
		"kill":      {"y.npy", os.Kill, ""},
		"full npy":  {"y.npy", nil, "y.npy: file too large"},
		"full npz":  {"y.npz", nil, "y.npz: file too large"},
		"full csv":  {"y.csv", nil, "y.csv: file too large"},
	} {
		t.Run(strings.ReplaceAll(name, " ", "_"), func(t *testing.T) {
			if testenv.InChild(t) {
				if c.signal == nil { // writes fail past this size, as on a full disk
					require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: 1 << 20}))
				}
				dir := os.Getenv("JOB")
				os.Args = []string{"ndtorch", "run", "testdata/run/double.pt2", "-i", filepath.Join(dir, "x.npy"), "-o", filepath.Join(dir, c.output)}
				main()
			}
			dir := t.TempDir()
			output := filepath.Join(dir, c.output)
			writeEndless(t, filepath.Join(dir, "x.npy"))
			require.NoError(t, os.WriteFile(output, []byte("old"), 0o600))
			hidden := func() []string {
				paths, _ := filepath.Glob(filepath.Join(dir, ".*"))
				return paths
			}

			var stderr bytes.Buffer
			// A child inherits a signal that is ignored, as SIGHUP is under nohup, but not one that is caught.
			caught := make(chan os.Signal, 1)
			signal.Notify(caught, syscall.SIGHUP)
			defer signal.Stop(caught)
			child := testenv.ChildCommand(t, "JOB="+dir)
			child.Stderr = &stderr
			require.NoError(t, child.Start())
			if c.signal != nil {
				require.Eventually(t, func() bool {
					info, err := os.Stat(strings.Join(hidden(), ""))
					return err == nil && info.Size() > 0
				}, time.Minute, 5*time.Millisecond)
				require.NoError(t, child.Process.Signal(c.signal))
			}
			require.Error(t, child.Wait())
			data, err := os.ReadFile(output)
			require.NoError(t, err)
			assert.Equal(t, "old", string(data))
			if c.signal != os.Kill {
				assert.Equal(t, exitFailure, child.ProcessState.ExitCode())
				assert.Contains(t, stderr.String(), c.want)
			} else {
				require.Len(t, hidden(), 1)
				require.NoError(t, os.WriteFile(filepath.Join(dir, "x.csv"), []byte("1,2\n"), 0o600))
				args := []string{"run", "testdata/run/double.pt2", "-i", filepath.Join(dir, "x.csv"), "-o", output}
				require.Zero(t, execute(t.Context(), args, io.Discard, io.Discard))
			}
			assert.Empty(t, hidden())
		})
	}
}

func TestRunShowsProgressOnATerminal(t *testing.T) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	defer master.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_WRONLY|syscall.O_NOCTTY, 0)
	require.NoError(t, err)

	d := newJobDir(t)
	d.save("x.npy", named{"": d.squares(9)})
	d.write("x.csv", "1,2\n3,4\n5,6\n")
	for _, in := range []string{"x.npy", "x.csv"} {
		require.Zero(t, execute(t.Context(), d.args("double.pt2 -o y.npy --batch-size 2 -i "+in), io.Discard, terminal))
	}
	require.NoError(t, terminal.Close())
	shown, _ := io.ReadAll(master) // ends with an error, once the terminal is closed
	assert.Regexp(t, `(?s)2/9.*rows.*2/-`, string(shown))
}
