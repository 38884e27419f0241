package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// mostDimensions is the highest rank that the elementwise kernels take.
const mostDimensions = 8

// isFloat32 reports whether an operand is a tensor that is known to be float32.
func isFloat32(operand any) bool {
	v, _ := operand.(*graph.Value)
	return v != nil && v.Kind == graph.Tensor && v.Shape != nil && v.DType == tensor.Float32
}

// hasRank reports whether an operand is a float32 tensor with from least to most dimensions.
func hasRank(operand any, least, most int) bool {
	v, _ := operand.(*graph.Value)
	return isFloat32(v) && len(v.Shape) >= least && len(v.Shape) <= most
}

// isVector reports whether an operand is a float32 vector of a fixed size.
func isVector(operand any, size *sym.Expr) bool {
	_, fixed := size.Fixed()
	return fixed && hasRank(operand, 1, 1) && operand.(*graph.Value).Shape[0].Equal(size)
}

// alike reports whether two tensors are known to have the same dtype and shape.
func alike(v, w *graph.Value) bool {
	return v != nil && w != nil && v.Shape != nil && w.Shape != nil && v.DType != 0 && v.DType == w.DType && sameSizes(v.Shape, w.Shape)
}

func sameSizes(a, b []*sym.Expr) bool { return slices.EqualFunc(a, b, (*sym.Expr).Equal) }

// channelCount returns one of a tensor's sizes, or 0 if that is not fixed.
func channelCount(v *graph.Value, axis int) int64 {
	if count, fixed := v.Shape[axis].Fixed(); fixed {
		return count
	}
	return 0
}

// isPerChannel reports whether an operand, as it broadcasts to x, varies along none but some axes of x.
func isPerChannel(operand any, x *graph.Value, axes ...int) bool {
	v, isTensor := operand.(*graph.Value)
	if isTensor && len(v.Shape) > len(x.Shape) {
		return false
	}
	for i := 0; isTensor && i < len(v.Shape); i++ {
		if channelCount(v, i) != 1 && !slices.Contains(axes, i+len(x.Shape)-len(v.Shape)) {
			return false
		}
	}
	return true
}

// isAxis reports whether an operand is a literal that names an axis of v.
func isAxis(operand any, v *graph.Value, axis int) bool {
	return operand == int64(axis) || operand == int64(axis-len(v.Shape))
}

func isLastAxis(operand any, v *graph.Value) bool { return isAxis(operand, v, len(v.Shape)-1) }

// byteSize returns the size of a tensor's elements, if its shape is fixed.
func byteSize(v *graph.Value) (float64, bool) {
	shape, fixed := v.FixedShape()
	size := float64(v.DType.Size())
	for _, n := range shape {
		size *= float64(n)
	}
	return size, fixed
}
