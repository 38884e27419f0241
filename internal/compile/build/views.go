package build

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/sym"
)

// Reshape gives x another shape, and copies if it must. One size may be -1, for whatever is left.
func (x Value) Reshape(sizes ...Size) Value { return x.reshape("reshape", sizes) }

// View is a Reshape that fails at run time if it would have to copy.
func (x Value) View(sizes ...Size) Value { return x.reshape("view", sizes) }

func (x Value) reshape(op string, sizes []Size) Value {
	asked, count := x.b.shape(x.Name, sizes), sym.Product(x.Shape...)
	shape, exact := slices.Clone(asked), true
	if i := slices.IndexFunc(shape, sym.Int(-1).Equal); i >= 0 {
		shape[i] = one
		shape[i], exact = sym.Quotient(count, sym.Product(shape...))
	}
	fits := exact && sym.Product(shape...).Equal(count) && !slices.ContainsFunc(shape, negative)
	x.b.expect(fits, "%s: %v cannot take the shape %s", op, x, describe(asked))
	return x.b.Op(op, x.DType, shape, x, asked).rowMajorIf(x.rowMajor())
}

// Flatten merges the dimensions from dim on.
func (x Value) Flatten(dim int) Value {
	dim, ok := x.dim(dim)
	if !ok {
		return x
	}
	shape := append(x.Shape[:dim:dim], sym.Product(x.Shape[dim:]...))
	return x.b.Op("flatten.using_ints", x.DType, shape, x, dim).rowMajorIf(x.rowMajor())
}

// Transpose swaps two dimensions.
func (x Value) Transpose(i, j int) Value {
	shape := x.resized(i, x.Size(j))
	if j, ok := x.dim(j); ok {
		shape[j] = x.Size(i)
	}
	return x.b.Op("transpose.int", x.DType, shape, x, i, j)
}

// Permute puts the dimensions in the order given.
func (x Value) Permute(dims ...int) Value {
	shape, seen := make([]*sym.Expr, len(dims)), map[int]bool{}
	for i, dim := range dims {
		dim, _ = x.dim(dim)
		shape[i], seen[dim] = x.Size(dim), true
	}
	x.b.expect(len(dims) == len(x.Shape) && len(seen) == len(dims), "permute: %v is not an order of the dimensions of %v", dims, x)
	return x.b.Op("permute", x.DType, shape, x, dims)
}

// Select takes one index of a dimension, and drops the dimension.
func (x Value) Select(dim, index int) Value {
	n, fixed := x.Size(dim).Fixed()
	x.b.expect(!fixed || -n <= int64(index) && int64(index) < n, "select: %v has no index %d in dimension %d", x, index, dim)
	return x.b.Op("select.int", x.DType, x.resized(dim), x, dim, index)
}

// From leaves out the indices of a dimension that come before first.
func (x Value) From(dim, first int) Value {
	left := sym.Sum(x.Size(dim), sym.Int(int64(-first)))
	x.b.expect(first >= 0 && !negative(left), "slice: %v has no index %d in dimension %d", x, first, dim)
	return x.b.Op("slice.Tensor", x.DType, x.resized(dim, left), x, dim, first)
}

// Rows copies the rows of x that a vector of int64 lists.
func (x Value) Rows(indices Value) Value {
	return x.b.Op("index_select", x.DType, x.resized(0, indices.Size(0)), x, 0, indices).rowMajorIf(true)
}

// Before keeps so many of the first indices of a dimension, which must have them.
func (x Value) Before(dim int, end *sym.Expr) Value {
	return x.b.Op("narrow", x.DType, x.resized(dim, end), x, dim, 0, end)
}

// Chunks splits the last dimension into equal parts.
func (x Value) Chunks(count int) []Value {
	n, fixed := x.Size(-1).Fixed()
	x.b.expect(fixed && n%int64(count) == 0, "chunks: %v does not split into %d", x, count)
	return x.Split(slices.Repeat([]int{int(n) / count}, count)...)
}

// Split cuts the last dimension into parts of some sizes.
func (x Value) Split(sizes ...int) []Value {
	parts, start := make([]Value, len(sizes)), 0
	for i, size := range sizes {
		parts[i] = x.b.Op("narrow", x.DType, x.resized(-1, sym.Int(int64(size))), x, -1, start, size)
		start += size
	}
	x.b.expect(x.Size(-1).Equal(sym.Int(int64(start))), "split: %v does not have the parts %v", x, sizes)
	return parts
}

// Contiguous returns x laid out row-major.
func (x Value) Contiguous() Value { return x.b.Op("contiguous", x.DType, x.Shape, x).rowMajorIf(true) }

// Expand repeats x along the dimensions in which its size is 1, without a copy.
func (x Value) Expand(sizes ...Size) Value {
	shape := x.b.shape(x.Name, sizes)
	whole, fits := broadcast(x.Shape, shape)
	x.b.expect(fits && equal(whole, shape), "expand: %v cannot take the shape %s", x, describe(shape))
	return x.b.Op("expand", x.DType, shape, x, shape)
}

// Cat joins x and the others along a dimension.
func (x Value) Cat(dim int, others ...Value) Value {
	size := x.Size(dim)
	x.matches("cat", others...)
	for _, y := range others {
		x.b.expect(equal(x.resized(dim), y.resized(dim)), "cat: %v and %v differ outside dimension %d", x, y, dim)
		size = sym.Sum(size, y.Size(dim))
	}
	return x.b.Op("cat", x.DType, x.resized(dim, size), append([]Value{x}, others...), dim)
}
