// Package engine starts libtorch, once, and reports on it.
//
// Most programs never call it: the first manager or model starts the engine with
// defaults. To choose thread counts or limits, call Init first. Everything here
// is safe from any goroutine.
package engine

import (
	"fmt"
	"path/filepath"
	"sync"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/threads"
)

var (
	// ErrAlreadyConfigured is an Init that differs from the running engine.
	ErrAlreadyConfigured = errors.New("engine: already configured")
	// ErrNotInstalled is a runtime that is missing or cannot be used. The error says how to install it.
	ErrNotInstalled = errors.New("engine: no usable libtorch runtime")
	// ErrOutOfMemory is an allocation past Config.MemoryLimit, or one that the system refused.
	ErrOutOfMemory = native.ErrOutOfMemory
	// ErrBusy is a call that found Config.MaxQueued others waiting.
	ErrBusy = gate.ErrBusy
)

// Engine is the running libtorch. There is one in a process, and it never stops.
type Engine struct {
	gateOwner
	config    Config
	budget    int
	version   string
	startedAt string // the call that started it
}

// gateOwner gives the embedded field a name that is not exported.
type gateOwner = gate.Owner

// libtorch's thread counts can be set only once, so the start is not retried.
var (
	once     sync.Once
	settled  atomic.Bool
	running  *Engine
	errStart error
)

// Init starts the engine. The first call wins; a later one that resolves to the
// same values returns the same engine, and any other ErrAlreadyConfigured. An
// invalid config starts nothing, and can be corrected. If the start fails, every
// call returns that failure.
func Init(config Config) (*Engine, error) {
	e, err := startOnce(config)
	if err != nil {
		return nil, err
	}
	asked, err := config.resolve(e.budget)
	if err != nil {
		return nil, err
	}
	if dir, err := home.Find(asked.Home); err == nil {
		asked.Home = dir
	}
	if asked != e.config {
		return nil, errors.WithStack(fmt.Errorf("%w with %+v at %s, so it cannot take %+v; call engine.Init once, before any other use",
			ErrAlreadyConfigured, e.config, e.startedAt, asked))
	}
	return e, nil
}

// Get returns the running engine, and starts it with defaults if need be.
func Get() (*Engine, error) { return startOnce(Config{}) }

func startOnce(config Config) (*Engine, error) {
	if !settled.Load() {
		budget := threads.Budget()
		resolved, err := config.resolve(budget)
		if err != nil {
			return nil, err
		}
		e := &Engine{config: resolved, budget: budget, startedAt: core.CallSite()}
		once.Do(func() {
			if err := e.start(); err != nil {
				errStart = errors.WithStack(fmt.Errorf("%w: %w", ErrNotInstalled, err))
			} else {
				running = e
			}
			settled.Store(true)
		})
	}
	return running, errStart
}

func (e *Engine) start() (err error) {
	if native.ErrUnavailable != nil {
		return native.ErrUnavailable
	}
	if e.config.Home, err = home.Find(e.config.Home); err != nil {
		return err
	}
	if err := home.CheckCPU(e.config.Home); err != nil {
		return err
	}
	if err := setNativeDefaults(); err != nil {
		return err
	}
	t := e.config.Threads
	torch, err := native.Start(e.config.Home, t.IntraOp, t.InterOp, e.config.MemoryLimit)
	if err != nil {
		return err
	}
	e.version = torch.Version
	e.gateOwner = gate.NewOwner(gate.Limits{
		Workers:     t.Workers,
		IntraOp:     t.IntraOp,
		Tokens:      max(e.budget, t.Workers, t.IntraOp),
		OneWidth:    torch.OneWidth,
		MaxQueued:   e.config.MaxQueued,
		MemoryLimit: e.config.MemoryLimit,
	})
	return nil
}

// started reports whether e came from Init or Get, and is not nil or a zero value.
func (e *Engine) started() bool { return e != nil && e.version != "" }

// Threads returns the thread counts in use, with no zero fields.
func (e *Engine) Threads() threads.Config {
	if !e.started() {
		return threads.Config{}
	}
	return e.config.Threads
}

// TorchVersion returns libtorch's version, such as "2.14.1".
func (e *Engine) TorchVersion() string {
	if !e.started() {
		return ""
	}
	return e.version
}

// LoadOps loads a shared library of custom operators, such as torchvision's, for
// the life of the process. Call it before loading a model that uses them. The
// library is code: it must be trusted, and built for this version of libtorch.
func (e *Engine) LoadOps(path string) error {
	if !e.started() {
		return errors.New("engine: not started; get one from Init or Get")
	}
	// A bare name would make the loader search the system's folders.
	full, err := filepath.Abs(path)
	if err == nil {
		err = native.LoadLibrary(full)
	}
	return errors.Wrapf(err, "engine: load operators from %q into libtorch %s", path, e.version)
}

// Trim returns freed native memory to the operating system, with the pages that generators
// keep for earlier texts. It takes milliseconds, so call it after a burst of work and not
// after each request.
func (e *Engine) Trim() {
	if e.started() {
		native.Trim()
	}
}

// Stats is a snapshot of the engine.
type Stats struct {
	// Arrays, Managers and Models count those open now.
	Arrays, Managers, Models int64
	// NativeBytes is what live arrays and models hold. PeakNativeBytes is the most that it has been.
	NativeBytes, PeakNativeBytes int64
	// Running and Queued count heavy calls: predictions and large operators.
	Running, Queued int64
}

// IdleBytes returns how much native memory is kept for the next predictions to work in. It is not part
// of [Stats.NativeBytes] until one of them takes it. [Engine.Trim] frees it.
func (e *Engine) IdleBytes() int64 {
	if !e.started() {
		return 0
	}
	return native.MemoryInUse().Idle
}

// Stats returns the figures now. They are read one after another, not atomically.
func (e *Engine) Stats() Stats {
	if !e.started() {
		return Stats{}
	}
	memory := native.MemoryInUse()
	active, queued := gate.Of(e).Load()
	return Stats{
		Arrays: core.Open.Arrays.Load(), Managers: core.Open.Managers.Load(), Models: core.Open.Models.Load(),
		NativeBytes: memory.Live, PeakNativeBytes: memory.Peak,
		Running: int64(active), Queued: int64(queued),
	}
}
