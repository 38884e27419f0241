package install

import (
	"bufio"
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/errors"
)

// quotedLines is how much of a failed tool's output an error holds.
const quotedLines = 60

// run runs cmd, which was made with ctx, and passes each line of its output to
// watch. If it fails, the error ends with its last lines.
func run(ctx context.Context, cmd *exec.Cmd, watch func(line string)) error {
	reader, writer := io.Pipe()
	cmd.Stdout, cmd.Stderr = writer, writer
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second
	dieWithParent(cmd)

	done := make(chan error, 1)
	go func() {
		// The kernel sends the parent-death signal when the starting thread ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		done <- cmd.Run()
		_ = writer.Close()
	}()
	var tail []string
	for lines := bufio.NewReader(reader); ; {
		line, err := lines.ReadString('\n')
		if line = strings.TrimRight(line, "\r\n"); line != "" {
			watch(line)
			tail = append(tail[max(0, len(tail)-quotedLines+1):], line)
		}
		if err != nil {
			break
		}
	}
	switch err := <-done; {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errors.WithStack(ctx.Err())
	default:
		return errors.Errorf("%s: %v:\n%s", filepath.Base(cmd.Path), err, strings.Join(tail, "\n"))
	}
}
