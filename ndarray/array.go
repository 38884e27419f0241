package ndarray

import (
	"github.com/ndtorch/ndtorch/internal/core"
)

// ErrClosed is the use of an array or a manager after its Close.
var ErrClosed = core.ErrClosed

// NDArray is an immutable array, or the failure of the operation that should have
// made one. Any goroutine may use it. It must not be copied.
type NDArray core.Array

func (a *NDArray) core() *core.Array { return (*core.Array)(a) }

func failed(err error) *NDArray { return (*NDArray)(core.Failed(err)) }

// Err returns why the array cannot be used: the failure that it carries, or ErrClosed.
func (a *NDArray) Err() error { return a.core().Err() }

// Shape returns a copy of the sizes. It is nil for a failed array.
func (a *NDArray) Shape() []int {
	if !a.core().Valid() {
		return nil
	}
	return append([]int{}, a.core().Shape()...)
}

// Size returns one dimension's size. A negative dim counts from the end. It is 0
// for a failed array, and for a dimension that the array lacks.
func (a *NDArray) Size(dim int) int {
	shape := a.core().Shape()
	if dim < 0 {
		dim += len(shape)
	}
	if dim < 0 || dim >= len(shape) {
		return 0
	}
	return shape[dim]
}

// DType returns the element type. It is "" for a failed array.
func (a *NDArray) DType() DType {
	if !a.core().Valid() {
		return ""
	}
	return DType(a.core().DType().String())
}

// RefCount returns 1, plus one for each Share or variable that holds the array.
// A view has a count of its own. It is 0 for a failed or closed array.
func (a *NDArray) RefCount() int { return a.core().RefCount() }

// Close frees the array now, without waiting for its manager. Other holders, views
// and calls in flight keep the memory that they need. Closing again, or closing a
// failed array, does nothing. It fails only for a nil or zero-value array.
func (a *NDArray) Close() error { return a.core().CloseChecked() }
