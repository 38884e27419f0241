package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/tools/loadgen"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/threads"
)

// childFlag makes bench read a trial from standard input, and reply on a pipe.
const childFlag = "trial"

// A trial measures one precision and thread setting. It needs a process of its
// own, since thread counts are fixed when the engine starts.
type trial struct {
	Path      string
	Inputs    []benchInput
	Threads   threads.Config
	Precision model.Precision
	Callers   []int
	Time      time.Duration
	Count     int
	Profile   bool
}

type trialResult struct {
	Error   string
	Load    time.Duration
	Samples [][]sample // for each number of callers, Count of them
	Profile model.Profile
}

type sample struct {
	Calls         int64
	Rate          float64 // calls in a second
	P50, P90, P99 time.Duration
}

func (t trial) runInChild(ctx context.Context) (result trialResult, err error) {
	self, err := os.Executable()
	if err != nil {
		return result, errors.WithStack(err)
	}
	request, err := json.Marshal(t)
	if err != nil {
		return result, errors.WithStack(err)
	}
	// The reply has a pipe of its own, since a model may print.
	replies, replyEnd, err := os.Pipe()
	if err != nil {
		return result, errors.WithStack(err)
	}
	defer replies.Close()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, self, "bench", "--"+childFlag, "--", t.Path)
	cmd.Stdin, cmd.Stderr, cmd.ExtraFiles = bytes.NewReader(request), &stderr, []*os.File{replyEnd}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "NDTORCH_WORKERS=") || strings.HasPrefix(setting, "NDTORCH_INTRA_OP_THREADS=")
	})
	err = cmd.Start()
	_ = replyEnd.Close()
	if err != nil {
		return result, errors.WithStack(err)
	}
	readErr := json.NewDecoder(replies).Decode(&result)
	switch err := cmd.Wait(); {
	case ctx.Err() != nil:
		return result, ctx.Err()
	case err != nil:
		return result, errors.Errorf("the process that ran the model ended with %v:\n%.2000s", err, stderr.String())
	case result.Error != "":
		return result, errors.New(result.Error)
	}
	return result, errors.Wrap(readErr, "read the trial's result")
}

// serveTrial is the child's side of runInChild.
func serveTrial(ctx context.Context, request io.Reader) error {
	var t trial
	if err := json.NewDecoder(request).Decode(&t); err != nil {
		return errors.Wrap(err, "read the trial")
	}
	result, err := t.run(ctx)
	if err != nil {
		result.Error = err.Error()
	}
	const firstExtraFile = 3
	return errors.WithStack(json.NewEncoder(os.NewFile(firstExtraFile, "reply")).Encode(result))
}

func (t trial) run(ctx context.Context) (result trialResult, err error) {
	if _, err := engine.Init(engine.Config{Threads: t.Threads}); err != nil {
		return result, err
	}
	start := time.Now()
	net, err := model.Load(t.Path, model.WithPrecision(t.Precision))
	if err != nil {
		return result, err
	}
	defer net.Close()
	result.Load = time.Since(start)

	m, err := ndarray.NewManager(ndarray.WithSeed(1))
	if err != nil {
		return result, err
	}
	defer m.Close()
	args := make([]any, len(t.Inputs))
	for i, in := range t.Inputs {
		if args[i], err = in.argument(m); err != nil {
			return result, err
		}
	}
	call := func() error {
		request, err := ndarray.NewManager()
		if err != nil {
			return err
		}
		defer request.Close()
		_, err = net.Predict(ctx, request, args...)
		return err
	}

	// TorchScript specialises itself over its first calls.
	for range 3 {
		if err := call(); err != nil {
			return result, errors.WithMessagef(err, "with the inputs %v, which --shape changes", t.Inputs)
		}
	}
	if t.Profile {
		if result.Profile, err = t.profile(ctx, net, m, args); err != nil {
			return result, err
		}
	}
	for _, callers := range t.Callers {
		samples, err := t.measure(ctx, callers, call)
		if err != nil {
			return result, err
		}
		result.Samples = append(result.Samples, samples)
	}
	return result, nil
}

func (t trial) measure(ctx context.Context, callers int, call func() error) ([]sample, error) {
	// Each thread's first call sets up its caches.
	if _, err := loadgen.Run(ctx, min(callers, threads.Budget()), t.Time/10, call); err != nil {
		return nil, err
	}
	var samples []sample
	for range t.Count {
		r, err := loadgen.Run(ctx, callers, t.Time, call)
		if err != nil {
			return nil, err
		}
		at := func(p float64) time.Duration { return loadgen.Percentile(r.Latencies, p) }
		samples = append(samples, sample{r.Calls, r.Rate(), at(50), at(90), at(99)})
	}
	return samples, nil
}

// profile returns each step's mean time in the calls of one measurement.
func (t trial) profile(ctx context.Context, net *model.Model, m *ndarray.NDManager, args []any) (model.Profile, error) {
	var mean model.Profile
	r, err := loadgen.Run(ctx, 1, t.Time, func() error {
		steps, err := net.Profile(ctx, m, args...)
		if mean == nil {
			mean = steps
			return err
		}
		for i, step := range steps {
			mean[i].Time += step.Time
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for i := range mean {
		mean[i].Time /= time.Duration(r.Calls)
	}
	return mean, nil
}
