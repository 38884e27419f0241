// Package network takes a model's file, or a checkpoint, a task and a precision, to loaded graphs, and runs
// those at the gate. Packages model, pipeline and generate all load through it.
package network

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
)

// ErrClosed is a call that began after Close.
var ErrClosed = errors.New("model: use after Close")

var errNoModel = errors.New("model: nil or zero-value model; get one from Load")

var gpuFailure = regexp.MustCompile(`Cannot initialize CUDA|Could not run '\S+' with arguments from the '(CUDA|MPS|XPU)'|PyTorch is not linked with support`)

// The bits of Network.state.
const (
	closing = 1
	oneCall = 2
)

// Network is a loaded program. It is safe to share. One that writes its own state runs its calls one at a time.
type Network struct {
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

func newNetwork(name string, p program.Program, g *gate.Gate, pace *ops.Pace, batching *rows.Limits) *Network {
	n := &Network{name: name, program: p, gate: g, pace: pace, batching: batching, drained: make(chan struct{})}
	if p.Info().Stateful {
		n.turn = make(chan struct{}, 1)
	}
	if batching != nil {
		n.queue = rows.NewQueue(name, forward{n}, g, *batching)
	}
	core.Open.Models.Inc()
	n.cleanup = runtime.AddCleanup(n, func(p program.Program) {
		free(p)
		slog.Warn("ndtorch: leak: a model was never closed, so the garbage collector freed it; call Close", "model", name)
	}, p)
	return n
}

func free(program program.Program) {
	program.Close()
	core.Open.Models.Dec()
}

func (n *Network) valid() bool { return n != nil && n.program != nil }

// Info describes the program, even after Close. It is nil for a nil or zero-value network.
func (n *Network) Info() *program.Info {
	if !n.valid() {
		return nil
	}
	return n.program.Info()
}

// enter counts a call in. Unless it fails, leave must follow.
func (n *Network) enter() error {
	if !n.valid() {
		return errors.WithStack(errNoModel)
	}
	for {
		state := n.state.Load()
		if state&closing != 0 {
			return errors.WithStack(ErrClosed)
		}
		if n.state.CompareAndSwap(state, state+oneCall) {
			return nil
		}
	}
}

func (n *Network) leave() {
	if n.state.Sub(oneCall) == closing {
		close(n.drained)
	}
}

// Invoke calls a method with a user's inputs. The arrays in the result belong to m.
func (n *Network) Invoke(ctx context.Context, m *core.Manager, method string, unwrap ops.Unwrap, inputs []any) (any, error) {
	if err := n.enter(); err != nil {
		return nil, err
	}
	defer n.leave()
	value, err := n.invoke(ctx, m, method, unwrap, inputs)
	if err != nil {
		if advice := gpuFailure.FindStringIndex(err.Error()); advice != nil {
			// What follows is advice on linking CUDA.
			err = errors.New(err.Error()[:advice[0]] + "the model's code asks for a GPU; move the model to the CPU and save it again")
		}
		err = errors.Wrapf(err, "model: %s of %q at %s", method, n.name, core.CallSite())
	}
	return value, err
}

func (n *Network) invoke(ctx context.Context, m *core.Manager, method string, unwrap ops.Unwrap, inputs []any) (any, error) {
	if ctx == nil {
		return nil, errors.New("the context is nil; use context.Background()")
	}
	if err := m.Err(); err != nil {
		return nil, err
	}
	args, err := unwrap.Arguments(inputs)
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
		value, err := n.route(ctx, m, method, args)
		if errors.Is(err, context.Canceled) && other.Err() != nil {
			err = other.Err()
		}
		return value, err
	}
	return n.route(ctx, m, method, args)
}

func (n *Network) route(ctx context.Context, m *core.Manager, method string, args ops.Arguments) (any, error) {
	if n.queue != nil && method == "forward" {
		return n.queue.Call(ctx, m, args)
	}
	return n.run(ctx, m, method, args)
}

// forward is a model as its queue sees it.
type forward struct{ n *Network }

func (f forward) Run(ctx context.Context, m *core.Manager, args ops.Arguments) (any, error) {
	return f.n.run(ctx, m, "forward", args)
}

func (f forward) Hold()    { f.n.state.Add(oneCall) }
func (f forward) Release() { f.n.leave() }

// run makes one native call, in a stateful model's turn.
func (n *Network) run(ctx context.Context, m *core.Manager, method string, args ops.Arguments) (any, error) {
	call, err := n.program.Prepare(method, args)
	if err != nil {
		return nil, err
	}
	if n.turn != nil {
		if ctx, err = n.awaitTurn(ctx); err != nil {
			return nil, err
		}
		defer func() { <-n.turn }()
	}
	results, err := ops.Invoke(ctx, m, call.Target, call.Args, n.pace)
	if err != nil {
		return nil, err
	}
	if call.Result != nil {
		return call.Result(results), nil
	}
	return results[0], nil
}

// awaitTurn returns the context for the rest of the call.
func (n *Network) awaitTurn(ctx context.Context) (context.Context, error) {
	select {
	case n.turn <- struct{}{}:
		return ctx, nil
	default:
	}
	if err := n.gate.BeginWait(); err != nil {
		return nil, err
	}
	defer n.gate.EndWait(1)
	select {
	case n.turn <- struct{}{}:
		return gate.Admitted(ctx), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Clone returns a network that shares the weights, and has its own state as it was when loaded.
func (n *Network) Clone() (*Network, error) {
	if err := n.enter(); err != nil {
		return nil, err
	}
	defer n.leave()
	defer n.gate.LoadTurn()()
	p, err := build(n.gate, func(gate.Place) (program.Program, error) { return n.program.Clone() })
	if err != nil {
		return nil, errors.Wrapf(err, "model: clone %q", n.name)
	}
	return newNetwork(n.name, p, n.gate, n.pace, n.batching), nil
}

// Close refuses new calls, waits for those in flight, queued ones included, and
// frees the model. Closing again does nothing.
func (n *Network) Close() error {
	if !n.valid() {
		return errors.WithStack(errNoModel)
	}
	n.once.Do(func() {
		if n.state.Add(closing) != closing {
			<-n.drained
		}
		n.cleanup.Stop()
		free(n.program)
	})
	return nil
}
