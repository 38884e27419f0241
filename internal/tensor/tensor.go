// Package tensor has the words in which every other package describes a tensor: its element
// type, its shape, its layout in memory, and the precision that it is computed in.
package tensor

import (
	"fmt"
	"math"
	"slices"

	"github.com/pkg/errors"
)

// MaxRank is the most dimensions that a tensor may have. Many of libtorch's operators stop there too.
const MaxRank = 64

// Type is a tensor's element type and shape.
//
// Where it describes a model's input or output, a size of -1 may vary from call to call,
// and a nil shape or a zero DType means that the model does not say.
type Type struct {
	DType DType
	Shape []int
}

// Len returns the number of elements.
func (t Type) Len() int {
	n := 1
	for _, size := range t.Shape {
		n *= size
	}
	return n
}

// Bytes returns the size of all the elements.
func (t Type) Bytes() int { return t.Len() * t.DType.Size() }

// Describe returns the type for a message, as in "float32[2 3]".
func (t Type) Describe() string { return fmt.Sprint(t.DType.String(), t.Shape) }

// Row returns the type of one index in dimension 0. That of a single number is its own type.
func (t Type) Row() Type { return Type{t.DType, t.Shape[min(1, len(t.Shape)):]} }

// Stacked returns the type of n tensors of this type, stacked along a new dimension 0.
func (t Type) Stacked(n int) Type { return Type{t.DType, append([]int{n}, t.Shape...)} }

// Elements is Type.Len for a shape that is not trusted.
func Elements(shape []int) (int, error) {
	if len(shape) > MaxRank {
		return 0, errors.Errorf("%d dimensions are more than the limit of %d", len(shape), MaxRank)
	}
	n, nonzero := 1, 1
	for _, size := range shape {
		// The shape is copied for the message, so that a caller's can stay on its stack.
		if size < 0 {
			return 0, errors.Errorf("the shape %v has a negative size", slices.Clone(shape))
		}
		if max(size, 1) > math.MaxInt/16/nonzero {
			return 0, errors.Errorf("the shape %v is too large", slices.Clone(shape))
		}
		n, nonzero = n*size, nonzero*max(size, 1)
	}
	return n, nil
}

// Dense is a tensor whose elements Go can read, in row-major order.
type Dense struct {
	Type
	Data []byte
}

// Rows returns the size of dimension 0. A single number counts as one row.
func (d Dense) Rows() int {
	if len(d.Shape) == 0 {
		return 1
	}
	return d.Shape[0]
}

// RowData returns the bytes of the rows from begin up to end.
func (d Dense) RowData(begin, end int) []byte {
	size := d.Row().Bytes()
	return d.Data[begin*size : end*size]
}

// View says where the elements of a stored tensor lie in a run of bytes, which other tensors may share.
type View struct {
	Type
	Strides   []int // in elements; nil if the elements fill the bytes in row-major order
	Offset    int   // in elements
	Conj, Neg bool  // the stored values are yet to be conjugated, or negated
}

// RowMajor returns the strides of a contiguous tensor of that shape.
func RowMajor(shape []int) []int {
	strides, next := make([]int, len(shape)), 1
	for i, size := range slices.Backward(shape) {
		strides[i], next = next, next*max(size, 1)
	}
	return strides
}
