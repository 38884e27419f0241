// Package core says who owns each tensor. It holds the state behind ndarray's arrays, managers
// and variables, where the packages below ndarray can reach it too.
package core

import (
	"fmt"
	"unsafe"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

var (
	// ErrClosed is the use of an array or a manager after its Close.
	ErrClosed = errors.New("ndarray: use after Close")

	errNoArray = errors.New("ndarray: nil or zero-value array; make one with a manager")
)

// Open counts what is open now, for the engine's statistics.
var Open struct{ Arrays, Managers, Models atomic.Int64 }

// The bits of Array.state.
const (
	closedBit = 1
	onePin    = 2
)

// Array is one holder of an immutable tensor, or a failure. It is a single Go allocation.
type Array struct {
	// state counts pins, and has closedBit. The tensor is let go by whoever leaves it at just closedBit.
	state  atomic.Int32
	slot   int32    // in owner.arrays; guarded by the owner's lock
	owner  *Manager // nil for the value of a variable, and for temporaries
	tensor native.Tensor
	shape  []int
	sizes  [4]int // backs shape, up to that rank
	// holders counts the Arrays that share the one native reference. Until the first Share it is nil.
	holders atomic.Pointer[atomic.Int32]
	trace   *trace // nil unless profiling
	err     error
}

// Failed returns an array that carries err.
func Failed(err error) *Array { return &Array{err: err} }

// ReadArray reads a tensor from a reply. The array has no owner until a manager adopts it.
func ReadArray(reply *native.Reply) *Array {
	a := new(Array)
	a.tensor, a.shape = reply.Tensor(a.sizes[:0])
	return a
}

// Err says why the array cannot be used, or is nil.
func (a *Array) Err() error {
	switch {
	case a != nil && a.err != nil:
		return a.err
	case a == nil || a.tensor.Handle == 0:
		return errors.Wrapf(errNoArray, "at %s", CallSite())
	case a.state.Load()&closedBit != 0:
		return errors.WithStack(fmt.Errorf("%w: %s used at %s%s", ErrClosed, a.Describe(), CallSite(), a.trace.describeClose()))
	}
	return nil
}

// Shape returns the sizes, which must not be changed. A failed array has none.
func (a *Array) Shape() []int {
	if a == nil {
		return nil
	}
	return a.shape
}

// DType returns the element type of an array that has not failed.
func (a *Array) DType() tensor.DType { return a.tensor.DType }

// Valid reports whether a has, or had, a tensor.
func (a *Array) Valid() bool { return a != nil && a.tensor.Handle != 0 }

// Contiguous reports whether the elements lie in row-major order, with no gaps.
func (a *Array) Contiguous() bool { return a.tensor.Data != nil || a.Len() == 0 }

// Type returns the element type and the sizes, which must not be changed. That of a failed array is zero.
func (a *Array) Type() tensor.Type {
	if a == nil {
		return tensor.Type{}
	}
	return tensor.Type{DType: a.tensor.DType, Shape: a.shape}
}

// Len returns the number of elements.
func (a *Array) Len() int { return a.Type().Len() }

// Describe returns the dtype and shape, as in "float32[2 3]".
func (a *Array) Describe() string { return a.Type().Describe() }

// Owner returns the manager that a belongs to.
func (a *Array) Owner() *Manager {
	if a == nil {
		return nil
	}
	return a.owner
}

// Handle returns the tensor, which is valid only while a is pinned or known to be open.
func (a *Array) Handle() native.Handle { return a.tensor.Handle }

// RefCount returns how many holders the tensor has, or 0 if a is not one.
func (a *Array) RefCount() int {
	if !a.Valid() || a.state.Load()&closedBit != 0 {
		return 0
	}
	if holders := a.holders.Load(); holders != nil {
		return int(holders.Load())
	}
	return 1
}

// HeldElsewhere reports whether the tensor of a closed array still has a holder.
func (a *Array) HeldElsewhere() bool {
	holders := a.holders.Load()
	return holders != nil && holders.Load() > 0
}

// Pin keeps the tensor alive, even past Close, until Unpin.
func (a *Array) Pin() error {
	if !a.tryPin() {
		return a.Err()
	}
	return nil
}

func (a *Array) tryPin() bool {
	for a.Valid() {
		state := a.state.Load()
		if state&closedBit != 0 {
			break
		}
		if a.state.CompareAndSwap(state, state+onePin) {
			return true
		}
	}
	return false
}

// Unpin undoes a successful Pin.
func (a *Array) Unpin() {
	if a.state.Sub(onePin) == closedBit {
		a.letGo()
	}
}

// Close gives up this holder. It is idempotent.
func (a *Array) Close() {
	if !a.Valid() {
		return
	}
	first, idle := a.markClosed()
	if first && a.owner != nil {
		a.owner.forget(a)
	}
	if idle {
		a.letGo()
	}
}

// markClosed reports whether this call closed a, and if so whether nothing pins it.
func (a *Array) markClosed() (first, idle bool) {
	for {
		state := a.state.Load()
		if state&closedBit != 0 {
			return false, false
		}
		if a.state.CompareAndSwap(state, state|closedBit) {
			a.trace.closed()
			return true, state == 0
		}
	}
}

func (a *Array) hold() hold {
	return hold{handle: a.tensor.Handle, holders: a.holders.Load(), trace: a.trace}
}

func (a *Array) letGo() {
	if a.hold().drop() {
		native.Release(a.tensor.Handle)
	}
}

// share returns one more holder of a pinned array, with no owner yet.
func (a *Array) share() *Array {
	if a.holders.Load() == nil && a.holders.CompareAndSwap(nil, atomic.NewInt32(1)) && a.owner != nil {
		a.owner.refresh(a)
	}
	holders := a.holders.Load()
	holders.Inc()
	twin := &Array{tensor: a.tensor}
	twin.shape = append(twin.sizes[:0], a.shape...)
	twin.holders.Store(holders)
	return twin
}

// Bytes returns the memory of a pinned, contiguous array.
func (a *Array) Bytes() []byte {
	if a.Len() == 0 {
		return []byte{}
	}
	return unsafe.Slice((*byte)(a.tensor.Data), a.Len()*a.tensor.DType.Size())
}

// CloseChecked is Close for users, to whom a nil or zero-value array is an error.
func (a *Array) CloseChecked() error {
	if a == nil || (a.err == nil && !a.Valid()) {
		return a.Err()
	}
	a.Close()
	return nil
}
