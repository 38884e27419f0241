package passes

import (
	"math"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// dropLevels rounds in float32 where a program quantises a tensor to 8-bit levels, and at once dequantises it.
// clamp(whole + zero, low, high), made an integer and then a float, less zero, is a clamp of the whole numbers.
func dropLevels(g *graph.Graph) {
	f := study(g)
	for _, n := range g.Body.Nodes {
		zero, subtracts := f.wholeOperand(n, "aten::sub.Tensor")
		if !subtracts {
			continue
		}
		levels := f.converted(n.Input("self"), tensor.Float32)
		if levels == nil {
			continue
		}
		least, most := 0.0, float64(math.MaxUint8)
		if levels.DType == tensor.Int8 {
			least, most = math.MinInt8, math.MaxInt8
		} else if levels.DType != tensor.Uint8 {
			continue
		}
		clamp := f.origin(f.converted(levels, levels.DType))
		kind, low, high := activation(clamp)
		if kind != "clamp" || low < least || high > most || low != math.Trunc(low) || high != math.Trunc(high) {
			continue
		}
		sum := f.origin(clamp.Input("self"))
		if added, adds := f.wholeOperand(sum, "aten::add.Tensor"); adds && added == zero && f.origin(sum.Input("self")).Op == "aten::round" {
			become(n, "aten::clamp", sum.Arg("self"), low-zero, high-zero)
		}
	}
}

// wholeOperand returns the small whole number that a node adds to float32, or subtracts from it.
func (f *facts) wholeOperand(n *graph.Node, op string) (float64, bool) {
	whole, literal := n.Arg("other").(int64)
	how, _, _ := arithmetic(n)
	return float64(whole), n.Op == op && how != "" && literal && max(whole, -whole) <= math.MaxUint8 && !f.touchesWritten(n)
}

// converted returns the tensor that gives v when it is converted to a dtype, or nil.
func (f *facts) converted(v *graph.Value, dtype tensor.DType) *graph.Value {
	if n := f.origin(v); n.Op == "aten::to.dtype" && n.Arg("dtype") == dtype {
		return n.Input("self")
	}
	return nil
}
