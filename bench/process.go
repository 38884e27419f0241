package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/errors"
)

// A worker is a process that holds one runtime with one model. Once it has
// loaded the model and called it, it prints a hello. Then, for each line
// "CALLERS NANOSECONDS" that it reads, it runs for that long and prints a turn.
// Both are JSON. It ends when its input does.
type (
	hello struct {
		Version string
		Load    time.Duration
		Output  []byte // of float32s
		Facts   facts
	}
	turn struct {
		Calls      int64
		Rate       float64 // calls in a second
		Latencies  []time.Duration
		Facts      facts
		CommandRSS int64 // the peak of a command that does the work in the worker's place
	}
)

// decode reads the bytes of float32s.
func decode(raw []byte) []float64 {
	values := make([]float64, len(raw)/4)
	for i := range values {
		values[i] = float64(math.Float32frombits(binary.NativeEndian.Uint32(raw[4*i:])))
	}
	return values
}

// process is a running worker. Between turns it is stopped, so that its idle
// threads cannot spin against the others.
type process struct {
	hello
	peakRSS int64
	threads int64 // the most seen at the end of a turn

	cmd     *exec.Cmd
	input   io.WriteCloser
	replies *json.Decoder
	stderr  bytes.Buffer
}

// exitTime is how long a worker has to end once its input is closed.
const exitTime = 15 * time.Second

// threadSetting matches the variables that would override a job's thread counts.
var threadSetting = regexp.MustCompile(`^(\w+_THREADS|NDTORCH_WORKERS)=`)

func startProcess(ctx context.Context, args []string) (*process, error) {
	p := &process{cmd: exec.CommandContext(ctx, args[0], args[1:]...)}
	p.cmd.Env = slices.DeleteFunc(os.Environ(), threadSetting.MatchString)
	p.cmd.Stderr = &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.cmd.Cancel = func() error { return p.signal(syscall.SIGKILL) }
	p.cmd.WaitDelay = time.Second // for the forks of a worker that crashed, which hold its pipes
	var err error
	if p.input, err = p.cmd.StdinPipe(); err != nil {
		return nil, errors.WithStack(err)
	}
	output, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, errors.WithStack(err)
	}
	p.replies = json.NewDecoder(output)

	if err := p.cmd.Start(); err != nil {
		return nil, errors.WithStack(err)
	}
	if err := p.read(&p.hello); err != nil {
		return nil, err
	}
	return p, p.pause()
}

// signal reaches the worker and the processes that it forked.
func (p *process) signal(s syscall.Signal) error {
	return errors.WithStack(syscall.Kill(-p.cmd.Process.Pid, s))
}

// read ends the process if there is no reply, and returns its last words.
func (p *process) read(reply any) error {
	err := p.replies.Decode(reply)
	if err == nil {
		return nil
	}
	p.close()
	if said := strings.TrimSpace(p.stderr.String()); said != "" {
		const mostLines = 20
		lines := strings.Split(said, "\n")
		return errors.New(strings.Join(lines[max(0, len(lines)-mostLines):], "\n"))
	}
	return errors.Wrapf(err, "the worker ended with %v", p.cmd.ProcessState)
}

func (p *process) takeTurn(callers int, d time.Duration) (t turn, err error) {
	if err := p.signal(syscall.SIGCONT); err != nil {
		return t, err
	}
	fmt.Fprintln(p.input, callers, d.Nanoseconds()) // a dead worker shows in the read
	if err := p.read(&t); err != nil {
		return t, err
	}
	err = p.pause()
	p.peakRSS = cmp.Or(t.CommandRSS, p.peakRSS)
	return t, err
}

// pause notes the worker's memory and threads, and stops it.
func (p *process) pause() error {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return errors.WithStack(err)
	}
	p.peakRSS, p.threads = statusField(status, "VmHWM")<<10, max(p.threads, statusField(status, "Threads"))
	return p.signal(syscall.SIGSTOP)
}

func statusField(status []byte, name string) int64 {
	_, rest, _ := strings.Cut(string(status), "\n"+name+":")
	number, _, _ := strings.Cut(strings.TrimSpace(rest), "\n")
	n, _ := strconv.ParseInt(strings.TrimSuffix(number, " kB"), 10, 64)
	return n
}

// close lets the worker end by itself if it will, since a killed one leaves its unpacked model behind.
func (p *process) close() {
	if p.cmd.ProcessState != nil {
		return
	}
	_ = p.input.Close()
	_ = p.signal(syscall.SIGCONT)
	defer time.AfterFunc(exitTime, func() { _ = p.signal(syscall.SIGKILL) }).Stop()
	_ = p.cmd.Wait()
}
