package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// runStatus writes a job's notes, and on a terminal a progress bar below them.
type runStatus struct {
	out      io.Writer
	terminal bool
	unit     string // that the bar counts
	bar      *progressbar.ProgressBar
}

// newRunStatus shows no bar for results that are piped, since they may end up on the same terminal.
func newRunStatus(out io.Writer, piped bool) *runStatus {
	file, ok := out.(*os.File)
	return &runStatus{out: out, unit: "rows", terminal: ok && !piped && term.IsTerminal(int(file.Fd()))}
}

func (s *runStatus) progress(done, total int) {
	if !s.terminal || done == 0 {
		return
	}
	if s.bar == nil {
		s.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(s.out),
			progressbar.OptionShowCount(),
			progressbar.OptionShowIts(),
			progressbar.OptionSetItsString(s.unit),
			progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionThrottle(100*time.Millisecond))
	}
	_ = s.bar.Set(done) // a job does not fail for its bar
}

// heard is progress for a job of one recording.
func (s *runStatus) heard(done, total time.Duration) {
	s.progress(int(done.Seconds()), cmp.Or(int(total.Seconds()), -1))
}

func (s *runStatus) note(format string, args ...any) {
	s.clear()
	fmt.Fprintf(s.out, format+"\n", args...)
}

func (s *runStatus) clear() {
	if s.bar != nil {
		_ = s.bar.Clear()
	}
}
