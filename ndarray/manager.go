package ndarray

import (
	"context"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/gate"
)

// NDManager owns arrays and sub-managers, and frees them when it closes. It is
// meant for one goroutine and is cheap enough for one per request, but it is
// safe to share. One that is never closed is freed after a garbage collection,
// and logged as a leak.
type NDManager core.Manager

func (m *NDManager) core() *core.Manager { return (*core.Manager)(m) }

// Option configures a manager.
type Option func(*core.Options)

// Isolated gives the manager and its sub-managers variables of their own, freed with it.
func Isolated() Option { return func(o *core.Options) { o.Isolated = true } }

// WithName names the manager in errors and logs.
func WithName(name string) Option { return func(o *core.Options) { o.Name = name } }

// WithSeed makes the manager's random numbers those that follow torch.manual_seed(seed).
// Each sub-manager has a stream of its own, derived from its parent's seed.
func WithSeed(seed uint64) Option { return func(o *core.Options) { o.Seed = &seed } }

// WithContext makes a large operator or a prediction stop waiting for its turn
// when ctx ends. Sub-managers inherit it.
func WithContext(ctx context.Context) Option { return func(o *core.Options) { o.Context = ctx } }

func collect(options []Option) core.Options {
	if len(options) == 0 {
		return core.Options{}
	}
	var all core.Options
	for _, option := range options {
		if option != nil {
			option(&all)
		}
	}
	return all
}

// NewManager returns a manager, and starts the engine if need be. Close it when done.
func NewManager(options ...Option) (*NDManager, error) {
	e, err := engine.Get()
	if err != nil {
		return nil, err
	}
	return (*NDManager)(core.NewManager(gate.Of(e), collect(options))), nil
}

// NewSubManager returns a manager that closes with m, if not before.
func (m *NDManager) NewSubManager(options ...Option) *NDManager {
	return (*NDManager)(m.core().Sub(collect(options)))
}

// Scope calls f with a sub-manager, and closes that when f returns or panics.
// To keep an array, Share it into m.
func (m *NDManager) Scope(f func(*NDManager) error) error {
	if f == nil {
		return errNilFunction("Scope")
	}
	scope := m.core().Sub(core.Options{})
	defer scope.Close()
	if err := scope.Err(); err != nil {
		return err
	}
	return f((*NDManager)(scope))
}

// Share returns one more holder of a, owned by m. Nothing is copied, and the
// memory stays until every holder has closed.
func (m *NDManager) Share(a *NDArray) *NDArray { return (*NDArray)(m.core().Share(a.core())) }

// Close frees the manager's arrays and closes its sub-managers. Calls in flight
// keep their inputs until they end. Closing again does nothing. It fails only for
// a nil or zero-value manager.
func (m *NDManager) Close() error {
	if !m.core().Valid() {
		return m.core().Err()
	}
	m.core().Close()
	return nil
}

func errNilFunction(name string) error {
	return errors.Errorf("ndarray: %s at %s: the function is nil", name, core.CallSite())
}
