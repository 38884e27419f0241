package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

var takesBatchNorm = map[string]bool{"aten::conv1d": true, "aten::conv2d": true, "aten::conv3d": true, "aten::linear": true}

// foldBatchNorm scales and shifts the weights of the layer before a batch norm, in its place.
func foldBatchNorm(g *graph.Graph) {
	f := study(g)
	remove(g, func(n *graph.Node) bool {
		if n.Op != "aten::batch_norm" || n.Arg("training") != false {
			return false
		}
		layer := f.feeder(n.Input("input"))
		if layer == nil || !takesBatchNorm[layer.Op] || !canFold(f, layer, n) {
			return false
		}

		weight, mean := layer.Input("weight"), n.Input("running_mean")
		compute := func(op string, operands ...any) *graph.Value { return atLoad(g, like(mean, "folded"), op, operands...) }
		scale := compute("aten::rsqrt", compute("aten::add.Scalar", n.Arg("running_var"), n.Arg("eps")))
		if gain := n.Arg("weight"); gain != nil {
			scale = compute("aten::mul.Tensor", scale, gain)
		}
		shift := compute("aten::neg", mean)
		if bias := layer.Arg("bias"); bias != nil {
			shift = compute("aten::add.Tensor", shift, bias)
		}
		shift = compute("aten::mul.Tensor", shift, scale)
		if bias := n.Arg("bias"); bias != nil {
			shift = compute("aten::add.Tensor", shift, bias)
		}
		shape := slices.Repeat([]int64{1}, len(weight.Shape))
		shape[0] = -1
		column := atLoad(g, &graph.Value{Name: scale.Name}, "aten::reshape", scale, graph.Ints(shape...))

		setArg(layer, "weight", atLoad(g, like(weight, "folded"), "aten::mul.Tensor", weight, column))
		setArg(layer, "bias", shift)
		layer.Outputs = n.Outputs
		return true
	})
}

func canFold(f *facts, layer, norm *graph.Node) bool {
	weight, out := layer.Input("weight"), layer.Outputs[0]
	// Dimension 1 has a layer's channels only where its result has as many dimensions as its weights.
	if !isFloat32(weight) || !isFloat32(out) || len(out.Shape) != len(weight.Shape) || len(out.Shape) < 2 {
		return false
	}
	if size, fixed := byteSize(weight); !fixed || !f.constant(weight) || size > f.freedWith(weight)+negligibleBytes {
		return false
	}
	for _, operand := range []any{layer.Arg("bias"), norm.Arg("weight"), norm.Arg("bias"), norm.Arg("running_mean"), norm.Arg("running_var")} {
		if v, _ := operand.(*graph.Value); operand != nil && (!isFloat32(v) || len(v.Shape) != 1 || !v.Shape[0].Equal(weight.Shape[0]) || !f.constant(v)) {
			return false
		}
	}
	return norm.Arg("running_mean") != nil && norm.Arg("running_var") != nil && f.constant(norm.Arg("eps"))
}
