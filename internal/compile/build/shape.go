package build

import (
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/sym"
)

var one = sym.Int(1)

// Size returns the size of a dimension. Here and elsewhere, a negative one counts from the end.
func (x Value) Size(dim int) *sym.Expr {
	if dim, ok := x.dim(dim); ok {
		return x.Shape[dim]
	}
	return one
}

func (x Value) dim(dim int) (int, bool) {
	rank := len(x.Shape)
	ok := x.b.expect(-rank <= dim && dim < rank, "%v has no dimension %d", x, dim)
	if dim < 0 {
		dim += rank
	}
	return dim, ok
}

// resized returns x's shape with any number of sizes in place of one dimension.
func (x Value) resized(dim int, sizes ...*sym.Expr) []*sym.Expr {
	dim, ok := x.dim(dim)
	if !ok {
		return nil
	}
	return slices.Concat(x.Shape[:dim], sizes, x.Shape[dim+1:])
}

func (b *Builder) shape(of string, sizes []Size) []*sym.Expr {
	shape := make([]*sym.Expr, len(sizes))
	for i, size := range sizes {
		if n, ok := size.(int); ok {
			size = sym.Int(int64(n))
		}
		if shape[i], _ = size.(*sym.Expr); !b.expect(shape[i] != nil, "a size of %q is a %T; use an int or a *sym.Expr", of, size) {
			shape[i] = one
		}
	}
	return shape
}

func (x Value) rowMajor() bool { return x.Strides != nil && equal(x.Strides, rowMajor(x.Shape)) }

func (x Value) rowMajorIf(sure bool) Value {
	if sure {
		x.Strides = rowMajor(x.Shape)
	}
	return x
}

func rowMajor(shape []*sym.Expr) []*sym.Expr {
	strides, next := make([]*sym.Expr, len(shape)), one
	for i, size := range slices.Backward(shape) {
		if strides[i] = next; !size.Equal(sym.Int(0)) {
			next = sym.Product(next, size)
		}
	}
	return strides
}

// broadcast returns the shape to which both a and b expand, if there is one.
func broadcast(a, b []*sym.Expr) ([]*sym.Expr, bool) {
	if len(a) < len(b) {
		a, b = b, a
	}
	shape := slices.Clone(a)
	for i, size := range b {
		if other := &shape[len(a)-len(b)+i]; one.Equal(*other) {
			*other = size
		} else if !size.Equal(one) && !size.Equal(*other) {
			return nil, false
		}
	}
	return shape, true
}

func equal(a, b []*sym.Expr) bool { return slices.EqualFunc(a, b, (*sym.Expr).Equal) }

func negative(size *sym.Expr) bool {
	n, fixed := size.Fixed()
	return fixed && n < 0
}

func describe(shape []*sym.Expr) string {
	sizes := make([]string, len(shape))
	for i, size := range shape {
		sizes[i] = size.String()
	}
	return "[" + strings.Join(sizes, ", ") + "]"
}
