package core

import (
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"time"

	"github.com/pkg/errors"
	"go.uber.org/atomic"
)

// ErrNoVariable is a name that no variable has.
var ErrNoVariable = errors.New("ndarray: no such variable")

// patience is how long a write from inside an update waits before it is taken for a deadlock.
const patience = time.Second

// variables is one namespace: the shared one, or that of an isolated manager.
type variables struct {
	byName sync.Map // string → *variable
	closed atomic.Bool
}

var sharedVariables variables

// Readers load value and never wait. Writers take turns.
type variable struct {
	value   atomic.Pointer[Array] // a holder with no owner; nil if unset
	turn    chan struct{}         // full while a writer is at work
	retired bool                  // no longer in the namespace; guarded by turn
}

func noVariable(name string) error {
	return errors.WithStack(fmt.Errorf("%w: %q at %s; set it first, and mind that an isolated manager has its own", ErrNoVariable, name, CallSite()))
}

// Variable returns the value now, as a holder in m.
func (m *Manager) Variable(name string) *Array {
	for {
		if err := m.Err(); err != nil {
			return Failed(err)
		}
		var value *Array
		if v, ok := m.variables.byName.Load(name); ok {
			value = v.(*variable).value.Load()
		}
		if value == nil {
			return Failed(noVariable(name))
		}
		// The pin fails only if a writer has just replaced the value.
		if value.tryPin() {
			defer value.Unpin()
			return m.Adopt(value.share())
		}
	}
}

// SetVariable makes the variable a holder of a.
func (m *Manager) SetVariable(name string, a *Array) error {
	return m.write(name, func(v *variable) error { return v.set(a) })
}

// UpdateVariable replaces the value by f's result, with no other write in between.
func (m *Manager) UpdateVariable(name string, f func(old *Array) *Array) error {
	return m.write(name, func(v *variable) error {
		scope := m.Sub(Options{})
		defer scope.Close()
		old := scope.Variable(name)
		if err := old.Err(); err != nil {
			return err
		}
		return v.set(runUpdate(f, old))
	})
}

// DeleteVariable removes the variable. Holders of its value keep theirs.
func (m *Manager) DeleteVariable(name string) error {
	return m.write(name, func(v *variable) error {
		old := v.value.Swap(nil)
		if old == nil {
			return noVariable(name)
		}
		old.Close()
		return nil
	})
}

func (v *variable) set(a *Array) error {
	if err := a.Pin(); err != nil {
		return err
	}
	defer a.Unpin()
	holder := a.share()
	holder.trace = newTrace()
	v.value.Swap(holder).Close()
	return nil
}

// write runs change in the variable's turn. A variable that is left unset leaves the namespace.
func (m *Manager) write(name string, change func(*variable) error) error {
	if err := m.Err(); err != nil {
		return err
	}
	space := m.variables
	for {
		found, ok := space.byName.Load(name)
		if !ok {
			found, _ = space.byName.LoadOrStore(name, &variable{turn: make(chan struct{}, 1)})
		}
		v := found.(*variable)
		if err := m.awaitTurn(v); err != nil {
			return errors.Wrapf(err, "ndarray: write variable %q", name)
		}
		if v.retired {
			<-v.turn
			continue
		}
		defer func() {
			if space.closed.Load() {
				v.value.Swap(nil).Close()
			}
			if v.retired = v.value.Load() == nil; v.retired {
				space.byName.Delete(name)
			}
			<-v.turn
		}()
		return change(v)
	}
}

func (m *Manager) awaitTurn(v *variable) error {
	select {
	case v.turn <- struct{}{}:
		return nil
	default:
	}
	suspicious := time.After(patience)
	for {
		select {
		case v.turn <- struct{}{}:
			return nil
		case <-m.ctx.Done():
			return m.ctx.Err()
		case <-suspicious:
			if insideUpdate() {
				return errors.New("this write is inside an UpdateVariable, and would wait for ever; return the new value from f instead")
			}
		}
	}
}

// runUpdate marks the stack, for insideUpdate.
//
//go:noinline
func runUpdate(f func(*Array) *Array, old *Array) *Array { return f(old) }

func insideUpdate() bool {
	marker := reflect.ValueOf(runUpdate).Pointer()
	stack := make([]uintptr, 256)
	for _, pc := range stack[:runtime.Callers(0, stack)] {
		if runtime.FuncForPC(pc-1).Entry() == marker {
			return true
		}
	}
	return false
}

// close frees an isolated namespace. A write in flight frees its own value.
func (space *variables) close() {
	if space == nil {
		return
	}
	space.closed.Store(true)
	for _, v := range space.byName.Range {
		v.(*variable).value.Swap(nil).Close()
	}
}
