package core

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/native"
)

// crowded is how many open arrays make a manager log a warning.
const crowded = 100_000

var (
	errNoManager = errors.New("ndarray: nil or zero-value manager; make one with NewManager")

	lastManagerID atomic.Uint64
)

// Options are a manager's settings.
type Options struct {
	Name     string
	Isolated bool
	Seed     *uint64
	Context  context.Context
}

// Manager owns arrays and sub-managers.
type Manager struct {
	id        uint64 // a newer manager has a greater one
	gate      *gate.Gate
	ctx       context.Context
	parent    *Manager
	variables *variables
	watch     *watcher    // of an open root; guarded by the lock
	slot      int         // in parent.subs; guarded by the parent's lock
	closed    atomic.Bool // set under the lock

	// The ledger's lock guards the rest. arrays and subs run parallel to the ledger's own lists.
	ledger *ledger
	arrays []*Array
	subs   []*Manager
	random randomness
	warned bool

	firstArrays [4]*Array // backs arrays, up to that many
}

// NewManager returns a root manager, whose heavy calls wait at the running engine's gate.
func NewManager(g *gate.Gate, options Options) *Manager {
	m := newManager(&Manager{gate: g, ctx: context.Background(), variables: &sharedVariables}, options)
	m.random.seedRoot(options.Seed)
	if Profiling.Load() {
		m.ledger.madeAt = CallSite()
	}
	m.watch = watch(m.ledger)
	Open.Managers.Inc()
	return m
}

func newManager(inherit *Manager, options Options) *Manager {
	m := &Manager{
		id:        lastManagerID.Inc(),
		gate:      inherit.gate,
		ctx:       inherit.ctx,
		variables: inherit.variables,
		ledger:    &ledger{name: options.Name},
	}
	if options.Context != nil {
		m.ctx = options.Context
	}
	if options.Isolated {
		m.variables = new(variables)
		m.ledger.variables = m.variables
	}
	return m
}

// Sub returns a manager that closes with m. If m cannot be used, neither can the result.
func (m *Manager) Sub(options Options) *Manager {
	if !m.Valid() {
		return new(Manager)
	}
	sub := newManager(m, options)
	m.ledger.Lock()
	defer m.ledger.Unlock()
	if m.closed.Load() {
		sub.closed.Store(true)
		return sub
	}
	sub.parent, sub.slot = m, len(m.subs)
	sub.random.seedFrom(&m.random, options.Seed)
	m.subs = append(m.subs, sub)
	m.ledger.subs = append(m.ledger.subs, sub.ledger)
	Open.Managers.Inc()
	return sub
}

// Valid reports whether m is neither nil nor a zero value.
func (m *Manager) Valid() bool { return m != nil && m.ledger != nil }

// Err says why the manager cannot be used, or is nil.
func (m *Manager) Err() error {
	if !m.Valid() {
		return errors.Wrapf(errNoManager, "at %s", CallSite())
	}
	if m.closed.Load() {
		return errors.WithStack(fmt.Errorf("%w: %s used at %s", ErrClosed, m.ledger, CallSite()))
	}
	return nil
}

// Context returns the context that cancels the manager's waits.
func (m *Manager) Context() context.Context { return m.ctx }

// Gate returns the gate at which the manager's heavy calls wait.
func (m *Manager) Gate() *gate.Gate { return m.gate }

// Newer returns whichever of two managers was made later. Either may be nil.
func Newer(a, b *Manager) *Manager {
	if a == nil || b != nil && b.id > a.id {
		return b
	}
	return a
}

// Adopt makes m the owner of a new array. If m has closed, it frees the array and returns a failed one.
func (m *Manager) Adopt(a *Array) *Array {
	m.ledger.Lock()
	if m.closed.Load() {
		m.ledger.Unlock()
		a.Close()
		return Failed(m.Err())
	}
	if m.arrays == nil {
		m.arrays, m.ledger.holds = m.firstArrays[:0], m.ledger.firstHolds[:0]
	}
	a.owner, a.slot, a.trace = m, int32(len(m.arrays)), newTrace()
	m.arrays = append(m.arrays, a)
	m.ledger.holds = append(m.ledger.holds, a.hold())
	warn := len(m.arrays) == crowded && !m.warned
	m.warned = m.warned || warn
	Open.Arrays.Inc()
	m.ledger.Unlock()

	if warn {
		slog.Warn("ndtorch: a manager holds very many arrays; a result belongs to the newest manager among its operands, "+
			"so Share long-lived arrays into a Scope before working on them",
			"manager", m.ledger.name, "arrays", crowded, "at", CallSite())
	}
	return a
}

// Share returns one more holder of a's tensor, owned by m.
func (m *Manager) Share(a *Array) *Array {
	if err := a.Pin(); err != nil {
		return Failed(err)
	}
	defer a.Unpin()
	if err := m.Err(); err != nil {
		return Failed(err)
	}
	return m.Adopt(a.share())
}

// removeAt fills a gap with the last element.
func removeAt[T any](list []T, i int) []T {
	last := len(list) - 1
	list[i] = list[last]
	clear(list[last:])
	return list[:last]
}

func (m *Manager) owns(a *Array) bool { return int(a.slot) < len(m.arrays) && m.arrays[a.slot] == a }

// forget removes an array that has closed by itself.
func (m *Manager) forget(a *Array) {
	m.ledger.Lock()
	if m.owns(a) {
		i := int(a.slot)
		m.arrays[len(m.arrays)-1].slot = a.slot
		m.arrays, m.ledger.holds = removeAt(m.arrays, i), removeAt(m.ledger.holds, i)
		Open.Arrays.Dec()
	}
	m.ledger.Unlock()
}

// refresh records in the ledger that a has come to be shared.
func (m *Manager) refresh(a *Array) {
	m.ledger.Lock()
	defer m.ledger.Unlock()
	if m.owns(a) {
		m.ledger.holds[a.slot] = a.hold()
	}
}

// Close closes m and everything below it, and frees their tensors in one cgo call. It is idempotent.
func (m *Manager) Close() {
	if !m.Valid() {
		return
	}
	var buffer [32]native.Handle
	native.Release(m.shut(buffer[:0])...)
	if m.parent == nil {
		return
	}
	p := m.parent
	p.ledger.Lock()
	defer p.ledger.Unlock()
	if i := m.slot; i < len(p.subs) && p.subs[i] == m {
		p.subs[len(p.subs)-1].slot = i
		p.subs, p.ledger.subs = removeAt(p.subs, i), removeAt(p.ledger.subs, i)
	}
}

// shut closes the tree below m, and appends the handles that are left to release.
func (m *Manager) shut(handles []native.Handle) []native.Handle {
	m.ledger.Lock()
	already := m.closed.Swap(true)
	arrays, subs := m.arrays, m.subs
	m.arrays, m.subs, m.ledger.holds, m.ledger.subs = nil, nil, nil, nil
	m.watch.stop()
	m.watch = nil
	m.ledger.Unlock()
	if already {
		return handles
	}

	for _, sub := range subs {
		handles = sub.shut(handles)
	}
	for _, a := range arrays {
		if _, idle := a.markClosed(); idle && a.hold().drop() {
			handles = append(handles, a.tensor.Handle)
		}
	}
	m.ledger.variables.close()
	Open.Arrays.Sub(int64(len(arrays)))
	Open.Managers.Dec()
	return handles
}

// Contents returns the arrays and sub-managers that are open in m now.
func (m *Manager) Contents() ([]*Array, []*Manager) {
	if !m.Valid() {
		return nil, nil
	}
	m.ledger.Lock()
	defer m.ledger.Unlock()
	return append([]*Array(nil), m.arrays...), append([]*Manager(nil), m.subs...)
}

// Describe names the manager for a message.
func (m *Manager) Describe() string { return m.ledger.String() }
