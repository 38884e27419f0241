package model

import (
	"context"
	"log/slog"
	"regexp"
	"runtime"
	"sync"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/ndarray"
)

// ErrClosed is a call that began after Close. A handler that loses the race with a reload retries on it.
var ErrClosed = errors.New("model: use after Close")

var errNoModel = errors.New("model: nil or zero-value model; get one from Load")

var gpuFailure = regexp.MustCompile(`Cannot initialize CUDA|Could not run '\S+' with arguments from the '(CUDA|MPS|XPU)'|PyTorch is not linked with support`)

// The bits of Model.state.
const (
	closing = 1
	oneCall = 2
)

// Model is a loaded model. It is safe to use from any number of goroutines. One
// that writes its own state runs its calls one at a time: Clone it to run more.
type Model struct {
	name     string
	program  program.Program
	gate     *gate.Gate
	pace     *ops.Pace     // shared with clones, so that cloning wins no more of the cores
	turn     chan struct{} // nil unless the model is stateful
	batching *rows.Limits  // nil without WithBatching, as is the queue
	queue    *rows.Queue

	state   atomic.Int64
	drained chan struct{} // closed by the last call to leave a closing model
	once    sync.Once
	cleanup runtime.Cleanup
}

func newModel(name string, p program.Program, g *gate.Gate, pace *ops.Pace, batching *rows.Limits) *Model {
	model := &Model{name: name, program: p, gate: g, pace: pace, batching: batching, drained: make(chan struct{})}
	if p.Info().Stateful {
		model.turn = make(chan struct{}, 1)
	}
	if batching != nil {
		model.queue = rows.NewQueue(name, forward{model}, g, *batching)
	}
	core.Open.Models.Inc()
	model.cleanup = runtime.AddCleanup(model, func(p program.Program) {
		free(p)
		slog.Warn("ndtorch: leak: a model was never closed, so the garbage collector freed it; call Close", "model", name)
	}, p)
	return model
}

func free(program program.Program) {
	program.Close()
	core.Open.Models.Dec()
}

func (model *Model) valid() bool { return model != nil && model.program != nil }

// enter counts a call in. Unless it fails, leave must follow.
func (model *Model) enter() error {
	if !model.valid() {
		return errors.WithStack(errNoModel)
	}
	for {
		state := model.state.Load()
		if state&closing != 0 {
			return errors.WithStack(ErrClosed)
		}
		if model.state.CompareAndSwap(state, state+oneCall) {
			return nil
		}
	}
}

func (model *Model) leave() {
	if model.state.Sub(oneCall) == closing {
		close(model.drained)
	}
}

// Predict calls the model's forward. The arrays in the output belong to m, and
// outlive the model. It never changes the caller's arrays.
//
// Inputs are arrays, Go numbers, bools, strings, nil, slices, string-keyed maps,
// parts of an earlier Output, and keywords from ndarray.Kw.
//
// When ctx ends, a waiting call returns at once. One that has started stops
// between operators if it is an exported program, and otherwise runs to its end.
// So does a call that has begun to write a stateful model's state: it returns
// its result, however late. A call that fails midway keeps the writes that it
// has made, as in PyTorch.
func (model *Model) Predict(ctx context.Context, m *ndarray.NDManager, inputs ...any) (Output, error) {
	return model.Invoke(ctx, m, "forward", inputs...)
}

// Invoke is Predict for any method of a TorchScript module. Signature lists them.
func (model *Model) Invoke(ctx context.Context, m *ndarray.NDManager, method string, inputs ...any) (Output, error) {
	if err := model.enter(); err != nil {
		return Output{err: err}, err
	}
	defer model.leave()
	value, err := model.invoke(ctx, (*core.Manager)(m), method, inputs)
	if err != nil {
		if advice := gpuFailure.FindStringIndex(err.Error()); advice != nil {
			// What follows is advice on linking CUDA.
			err = errors.New(err.Error()[:advice[0]] + "the model's code asks for a GPU; move the model to the CPU and save it again")
		}
		err = errors.Wrapf(err, "model: %s of %q at %s", method, model.name, core.CallSite())
	}
	return Output{value, err}, err
}

func (model *Model) invoke(ctx context.Context, m *core.Manager, method string, inputs []any) (any, error) {
	if ctx == nil {
		return nil, errors.New("the context is nil; use context.Background()")
	}
	if err := m.Err(); err != nil {
		return nil, err
	}
	args, err := ops.Unwrap(unwrap).Arguments(inputs)
	if err != nil {
		return nil, err
	}
	if other := m.Context(); other.Done() != nil && other.Done() != ctx.Done() {
		if err := other.Err(); err != nil {
			return nil, err
		}
		var cancel func()
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(other, cancel)()
		value, err := model.route(ctx, m, method, args)
		if errors.Is(err, context.Canceled) && other.Err() != nil {
			err = other.Err()
		}
		return value, err
	}
	return model.route(ctx, m, method, args)
}

func (model *Model) route(ctx context.Context, m *core.Manager, method string, args ops.Arguments) (any, error) {
	if model.queue != nil && method == "forward" {
		return model.queue.Call(ctx, m, args)
	}
	return model.run(ctx, m, method, args)
}

// forward is a model as its queue sees it.
type forward struct{ model *Model }

func (f forward) Run(ctx context.Context, m *core.Manager, args ops.Arguments) (any, error) {
	return f.model.run(ctx, m, "forward", args)
}

func (f forward) Hold()    { f.model.state.Add(oneCall) }
func (f forward) Release() { f.model.leave() }

// run makes one native call, in a stateful model's turn.
func (model *Model) run(ctx context.Context, m *core.Manager, method string, args ops.Arguments) (any, error) {
	call, err := model.program.Prepare(method, args)
	if err != nil {
		return nil, err
	}
	if model.turn != nil {
		if ctx, err = model.awaitTurn(ctx); err != nil {
			return nil, err
		}
		defer func() { <-model.turn }()
	}
	results, err := ops.Invoke(ctx, m, call.Target, call.Args, model.pace)
	if err != nil {
		return nil, err
	}
	if call.Result != nil {
		return call.Result(results), nil
	}
	return results[0], nil
}

// awaitTurn returns the context for the rest of the call.
func (model *Model) awaitTurn(ctx context.Context) (context.Context, error) {
	select {
	case model.turn <- struct{}{}:
		return ctx, nil
	default:
	}
	if err := model.gate.BeginWait(); err != nil {
		return nil, err
	}
	defer model.gate.EndWait(1)
	select {
	case model.turn <- struct{}{}:
		return gate.Admitted(ctx), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Clone returns a model that shares this one's weights and options, and has its
// own mutable state, as it was when loaded. It waits for a worker, as Load does.
// Close each by itself.
func (model *Model) Clone() (*Model, error) {
	if err := model.enter(); err != nil {
		return nil, err
	}
	defer model.leave()
	defer model.gate.LoadTurn()()
	p, err := build(model.gate, model.program.Clone)
	if err != nil {
		return nil, errors.Wrapf(err, "model: clone %q", model.name)
	}
	return newModel(model.name, p, model.gate, model.pace, model.batching), nil
}

// Close refuses new calls, waits for those in flight, queued ones included, and
// frees the model. Closing again does nothing.
func (model *Model) Close() error {
	if !model.valid() {
		return errors.WithStack(errNoModel)
	}
	model.once.Do(func() {
		if model.state.Add(closing) != closing {
			<-model.drained
		}
		model.cleanup.Stop()
		free(model.program)
	})
	return nil
}
