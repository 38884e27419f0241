package core

import (
	"slices"
	"unsafe"

	"github.com/ndtorch/ndtorch/internal/native"
)

// A caller's share of a batch is often a few numbers that are only ever read from
// Go, and making and freeing a tensor for them would be a tenth of the request.
// So a small excerpt lives in Go's memory, and a call that uses it gets a copy.

const (
	// inGo is the handle of an array that has no tensor.
	inGo        = ^native.Handle(0)
	mostGoBytes = 256
)

// Excerpt copies some rows of a pinned, contiguous array into m.
func Excerpt(m *Manager, a *Array, first, rows int) (*Array, error) {
	rowBytes := len(a.Bytes()) / a.shape[0]
	data := a.Bytes()[first*rowBytes:][:rows*rowBytes]
	var sizes [4]int
	shape := append(append(sizes[:0], rows), a.shape[1:]...)
	if len(data) > mostGoBytes {
		return Build(m, a.DType(), shape, copyOf(data))
	}
	part := new(Array)
	part.shape = append(part.sizes[:0], shape...)
	part.tensor = native.Tensor{Handle: inGo, DType: a.DType(), Data: unsafe.Pointer(unsafe.SliceData(slices.Clone(data)))}
	part = m.Adopt(part)
	return part, part.err
}

func copyOf(data []byte) func([]byte) error {
	return func(dst []byte) error {
		copy(dst, data)
		return nil
	}
}

// standIn trades a pinned array that lives in Go for a pinned tensor, which Unpin frees.
func standIn(a *Array) (*Array, error) {
	defer a.Unpin()
	made, err := BuildUnowned(a.DType(), a.shape, copyOf(a.Bytes()))
	if err == nil {
		made.state.Store(onePin | closedBit)
	}
	return made, err
}
