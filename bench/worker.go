package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/setup/install"
	"github.com/ndtorch/ndtorch/internal/tools/loadgen"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/threads"
)

// workerArg, followed by a job, makes this program a worker.
const workerArg = "worker"

// job tells a Go or Python worker what to run. With -against an older worker reads it, so a field keeps its name and meaning.
type job struct {
	Kind       string // a key of goJobs, a case in peers/worker.py, or a C++ file in peers
	File       string
	Inputs     string // an npz file, or texts in JSON
	InputNames []string
	Threads    threads.Config
	Precision  model.Precision
	Flavor     install.Flavor // of the runtime, which is the full one unless this is Slim
	Home       string         // its folder; "": the usual one
	BatchRows  int            // 0: no batching
	BatchWait  time.Duration
	Callers    int      // that share the texts of one call; 0 for a single list
	Flags      []string // of a command
	Repeat     int      // the units of work in one call, such as tokens, or copies of the texts

	Arithmetic string // a peer's own name for it

	Load           load // of a language model
	CacheBytes     int64
	Prompt         string // whose first token a process is started for
	FlashAttention bool
	Question       question `json:",omitzero"`
	Server         []string `json:",omitempty"` // the command of a peer's, which answers in place of ours
	facts          *facts   // which a Go worker keeps up to date
}

// predicting is the job of running a network's exported program.
func predicting(config threads.Config) job {
	return job{Kind: "predict", File: exportedFile, Threads: config}
}

// A subject is what a worker times. Its result is for checking against the others'.
type subject func() ([]float32, error)

var goJobs = map[string]func(job) (subject, error){
	"predict":       predict,
	"embed":         embed,
	"encode-texts":  encodeTexts,
	"encode-images": encodeImages,
	"generate":      generateTokens,
	"continue":      generateTokens, // with a past, which an older worker would ignore
	"start":         firstToken,
	"answer":        answering,
	"chat":          chatting,
	"new-chat":      chatting,
	"run":           runCommand,
	"translate":     translate,
	"embed-served":  embedServed,
	"stream":        streamChats,
	"stream-served": streamChats,

	"transcribe":      transcribe,
	"transcribe-file": transcribeFile,
}

// work is the whole life of a Go worker.
func work(jobJSON string, requests io.Reader, replies io.Writer) error {
	j := job{facts: new(facts)}
	if err := json.Unmarshal([]byte(jobJSON), &j); err != nil {
		return errors.WithStack(err)
	}
	if goJobs[j.Kind] == nil {
		return errors.Errorf("this checkout's worker has no job %q", j.Kind)
	}
	e, err := engine.Init(engine.Config{Threads: j.Threads, Home: j.Home})
	if err != nil {
		return err
	}
	start := time.Now()
	call, err := goJobs[j.Kind](j)
	if err != nil {
		return err
	}
	h := hello{Version: "libtorch " + e.TorchVersion(), Load: time.Since(start)}
	first, err := call()
	if err != nil {
		return err
	}
	h.Facts = *j.facts
	if h.Output, err = binary.Append(nil, binary.NativeEndian, first); err != nil {
		return errors.WithStack(err)
	}
	out := json.NewEncoder(replies)
	for reply := any(h); ; {
		if err := out.Encode(reply); err != nil {
			return errors.WithStack(err)
		}
		var callers int
		var d time.Duration
		if _, err := fmt.Fscanln(requests, &callers, &d); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return errors.Wrap(err, "read the next turn")
		}
		if reply, err = timeTurn(call, callers, d, j.facts); err != nil {
			return err
		}
	}
}

func timeTurn(call subject, callers int, d time.Duration, latest *facts) (turn, error) {
	r, err := loadgen.Run(context.Background(), callers, d, func() error { _, err := call(); return err })
	return turn{r.Calls, r.Rate(), r.Latencies, *latest, commandRSS}, err
}

// predict times a whole request: a manager, Go slices in, the model, a Go slice out, and freeing.
func predict(j job) (subject, error) {
	inputs, err := readInputs(j)
	if err != nil {
		return nil, err
	}
	options := []model.Option{model.WithPrecision(j.Precision)}
	if j.BatchRows > 0 {
		options = append(options, model.WithBatching(j.BatchRows, j.BatchWait))
	}
	net, err := model.Load(j.File, options...)
	if err != nil {
		return nil, err
	}
	return func() ([]float32, error) {
		m, err := ndarray.NewManager()
		if err != nil {
			return nil, err
		}
		defer m.Close()
		args := make([]any, 0, 4)
		for _, input := range inputs {
			args = append(args, input(m))
		}
		out, err := net.Predict(context.Background(), m, args...)
		if err != nil {
			return nil, err
		}
		return ndarray.ToSlice[float32](out.Array())
	}, nil
}

// An input copies a Go slice into a new array.
type input func(*ndarray.NDManager) *ndarray.NDArray

func readInputs(j job) ([]input, error) {
	m, err := ndarray.NewManager()
	if err != nil {
		return nil, err
	}
	defer m.Close()
	arrays, err := arrayio.Load(m, j.Inputs)
	if err != nil {
		return nil, err
	}
	inputs := make([]input, len(j.InputNames))
	for i, name := range j.InputNames {
		read := inputOf[float32]
		if arrays[name].DType() == ndarray.Int64 {
			read = inputOf[int64]
		}
		if inputs[i], err = read(arrays[name]); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

func inputOf[T ndarray.Element](a *ndarray.NDArray) (input, error) {
	data, err := ndarray.ToSlice[T](a)
	shape := slices.Clone(a.Shape())
	return func(m *ndarray.NDManager) *ndarray.NDArray { return ndarray.FromSlice(m, data, shape...) }, err
}
