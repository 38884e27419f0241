package build

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
)

// Conv is torch.nn.Conv1d or Conv2d, as the weight's rank says. Only Weight is required.
// Each list has one number for all dimensions, or one for each.
type Conv struct {
	Weight, Bias              Value
	Stride, Padding, Dilation []int
	Groups                    int
}

// Apply takes x of the shape [batch, channels, ...], where the batch is optional.
func (c Conv) Apply(x Value) Value {
	kernel, fixed := graph.Fixed(c.Weight.Shape)
	if !x.b.expect(fixed && (len(kernel) == 3 || len(kernel) == 4), "convolution: the weight %v needs 3 or 4 fixed sizes", c.Weight) {
		return x
	}
	dims, groups := len(kernel)-2, cmp.Or(c.Groups, 1)
	op := fmt.Sprintf("conv%dd", dims)
	w := window{[]int{int(kernel[2]), int(kernel[dims+1])}[:dims], or(c.Stride, 1), or(c.Padding, 0), or(c.Dilation, 1), false}
	shape := w.slide(op, x, dims)
	x.floats(op, c.Weight)
	x.vectors(op, c.Weight.Size(0), c.Bias)
	fits := kernel[0]%int64(groups) == 0 && x.Size(-dims-1).Equal(sym.Int(kernel[1]*int64(groups)))
	if !x.b.expect(fits, "%s: the channels of %v do not fit %v with Groups = %d", op, x, c.Weight, groups) {
		return x
	}
	shape[len(shape)-dims-1] = c.Weight.Size(0)
	y := x.b.Op(op, x.DType, shape, x, c.Weight, c.Bias, w.stride, w.padding, w.dilation, groups)
	return y.namedAfter(c.Weight).rowMajorIf(x.rowMajor() && c.Weight.rowMajor())
}

// MaxPool is torch.nn.MaxPool2d. Only Size is required. The lists are like those of [Conv].
type MaxPool struct {
	Size, Stride, Padding, Dilation []int
	Ceil                            bool
}

// Apply takes x of the shape [batch, channels, height, width], where the batch is optional.
func (p MaxPool) Apply(x Value) Value {
	w := window{p.Size, or(p.Stride, p.Size...), or(p.Padding, 0), or(p.Dilation, 1), p.Ceil}
	shape := w.slide("max_pool2d", x, 2)
	return x.b.Op("max_pool2d", x.DType, shape, x, p.Size, p.Stride, w.padding, w.dilation, p.Ceil).rowMajorIf(x.rowMajor())
}

// AveragePool returns the mean of each channel of x, which has the shape [batch, channels, height, width].
// The result keeps its four dimensions.
func (x Value) AveragePool() Value {
	x.b.expect(len(x.Shape) == 4, "average pooling: %v needs 4 dimensions", x)
	return x.b.Op("adaptive_avg_pool2d", x.DType, []*sym.Expr{x.Size(0), x.Size(1), one, one}, x, []int{1, 1})
}

// Bicubic is torch.nn.functional.interpolate in that mode, for x of the shape [batch, channels, height, width].
func (x Value) Bicubic(height, width *sym.Expr, antialias bool) Value {
	x.b.expect(len(x.Shape) == 4, "interpolation: %v needs 4 dimensions", x)
	op := "upsample_bicubic2d"
	if antialias {
		op = "_upsample_bicubic2d_aa"
	}
	return x.b.Op(op, x.DType, []*sym.Expr{x.Size(0), x.Size(1), height, width}, x, []*sym.Expr{height, width}, false)
}

type window struct {
	size, stride, padding, dilation []int
	ceil                            bool
}

// slide returns x's shape, with its last dimensions replaced by how many places the window has in each.
func (w window) slide(op string, x Value, dims int) []*sym.Expr {
	valid := func(list []int, least int) bool {
		return (len(list) == 1 || len(list) == dims) && slices.Min(list) >= least
	}
	x.b.expect(valid(w.size, 1) && valid(w.stride, 1) && valid(w.padding, 0) && valid(w.dilation, 1),
		"%s: %v cannot take the size %v, stride %v, padding %v and dilation %v", op, x, w.size, w.stride, w.padding, w.dilation)
	if !x.b.expect(len(x.Shape) == dims+1 || len(x.Shape) == dims+2, "%s: %v needs %d or %d dimensions", op, x, dims+1, dims+2) {
		return nil
	}
	shape := slices.Clone(x.Shape)
	for i := range dims {
		at := func(list []int) int64 { return int64(list[i%len(list)]) }
		stride, padding := at(w.stride), at(w.padding)
		slack := 2*padding - at(w.dilation)*(at(w.size)-1) - 1
		if w.ceil { // The last window may overhang, but must start before the far padding.
			slack = min(slack+stride-1, padding-1)
		}
		size := &shape[len(shape)-dims+i]
		*size, _ = sym.Quotient(sym.Sum(*size, sym.Int(slack+stride)), sym.Int(stride))
		n, fixed := (*size).Fixed()
		x.b.expect(!fixed || n > 0, "%s: %v is smaller than the window %v", op, x, w.size)
	}
	return shape
}

func or(list []int, otherwise ...int) []int {
	if len(list) == 0 {
		return otherwise
	}
	return list
}
