package passes

import (
	"math"
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// foldAffine scales and shifts a layer's weights, in place of a batch norm that follows it, or of
// arithmetic with a constant for each channel.
func foldAffine(g *graph.Graph) {
	f := study(g)
	made := map[*graph.Value]bool{} // weights that this pass made, which only their layer reads
	remove(g, func(n *graph.Node) bool {
		x, constant := f.affineOperands(n)
		layer := f.feeder(x)
		weightAxis, axis, ok := channelAxes(layer)
		if !ok || !alike(x, n.Outputs[0]) || f.isRounded(n.Outputs[0]) {
			return false
		}
		weight, bias := layer.Input("weight"), layer.Arg("bias")
		size, fixed := byteSize(weight)
		if !fixed || !f.constant(weight, bias) || bias != nil && !isVector(bias, x.Shape[axis]) {
			return false
		}
		isNorm := n.Op == "aten::batch_norm"
		scales := name(n) != "aten::add" && name(n) != "aten::sub"
		if isNorm && axis != 1 || !isNorm && !isPerChannel(constant, x, axis) || scales && !made[weight] && size > f.freedWith(weight)+negligibleBytes {
			return false
		}
		if scales && f.restoring(weight) != nil { // Its levels are settled.
			return false
		}

		vector := f.vectors(g, x, axis)
		var scale, shift *graph.Value
		if isNorm {
			scale, shift = normFactors(n, vector)
		} else if scales {
			scale = vector(n.Op, vector("aten::ones", []any{channelCount(x, axis)}, tensor.Float32), flat(g, constant))
		} else {
			shift = vector(n.Op, vector("aten::zeros", []any{channelCount(x, axis)}, tensor.Float32), flat(g, constant))
		}
		if scale != nil {
			weight = atLoad(g, like(weight, "folded"), "aten::mul.Tensor", weight, along(g, scale, len(weight.Shape)-weightAxis))
			f.loaded[weight], made[weight] = true, true
			if bias != nil {
				bias = vector("aten::mul.Tensor", bias, scale)
			}
		}
		if shift != nil && bias != nil {
			bias = vector("aten::add.Tensor", bias, shift)
		} else if shift != nil {
			bias = shift
		}
		setArg(layer, "weight", weight)
		setArg(layer, "bias", bias)
		layer.Outputs, f.producers[n.Outputs[0]] = n.Outputs, layer
		return true
	})
}

// isRounded reports whether v is rounded to whole numbers. The factor before that is a quantised
// program's, and folding it would spoil the layer's own levels.
func (f *facts) isRounded(v *graph.Value) bool {
	return slices.ContainsFunc(f.uses[v], func(user *graph.Node) bool { return user != nil && user.Op == "aten::round" })
}

// affineOperands returns the tensor that a node scales or shifts, and by what, unless it is a batch norm.
func (f *facts) affineOperands(n *graph.Node) (x *graph.Value, constant any) {
	if f.isFrozenNorm(n) {
		return n.Input("input"), nil
	}
	how, left, right := arithmetic(n)
	if (how == "add" || how == "mul") && f.constant(left) && name(n) != "aten::rsub" && isFloat32(right) {
		left, right = right, left
	}
	// Weights that are infinite would sum to NaN.
	divisor, literal := number(right)
	if how == "" || name(n) != "aten::"+how || !f.constant(right) || how == "div" && (!literal || divisor == 0) || math.IsInf(divisor, 0) {
		return nil, nil
	}
	x, _ = left.(*graph.Value)
	return x, right
}

// channelAxes returns where a float32 layer's output channels are, in its weights and in its result.
func channelAxes(layer *graph.Node) (inWeights, inResult int, ok bool) {
	if layer == nil || !isFloat32(layer.Arg("weight")) || !isFloat32(layer.Outputs[0]) {
		return 0, 0, false
	}
	rank := len(layer.Input("weight").Shape)
	inResult = len(layer.Outputs[0].Shape) - rank + 1
	switch layer.Op {
	case "aten::linear", "aten::conv1d", "aten::conv2d", "aten::conv3d", "aten::conv1d.padding", "aten::conv2d.padding":
		return 0, inResult, rank >= 2
	case "aten::conv_transpose1d", "aten::conv_transpose2d.input":
		return 1, inResult, layer.Arg("groups") == int64(1)
	}
	return 0, 0, false
}

// isFrozenNorm reports whether a node is a float32 batch norm with constant statistics.
func (f *facts) isFrozenNorm(n *graph.Node) bool {
	x := n.Input("input")
	if n.Op != "aten::batch_norm" || n.Arg("training") != false || !isFloat32(x) || len(x.Shape) < 2 || !f.constant(n.Arg("eps")) {
		return false
	}
	for _, operand := range []any{n.Arg("weight"), n.Arg("bias"), n.Arg("running_mean"), n.Arg("running_var")} {
		if operand != nil && (!isVector(operand, x.Shape[1]) || !f.constant(operand)) {
			return false
		}
	}
	return n.Arg("running_mean") != nil && n.Arg("running_var") != nil
}

// normFactors returns what a frozen batch norm multiplies each channel by, and what it then adds.
func normFactors(n *graph.Node, vector vectorMaker) (scale, shift *graph.Value) {
	scale = vector("aten::rsqrt", vector("aten::add.Scalar", n.Arg("running_var"), n.Arg("eps")))
	if gain := n.Arg("weight"); gain != nil {
		scale = vector("aten::mul.Tensor", scale, gain)
	}
	shift = vector("aten::mul.Tensor", vector("aten::neg", n.Arg("running_mean")), scale)
	if bias := n.Arg("bias"); bias != nil {
		shift = vector("aten::add.Tensor", shift, bias)
	}
	return scale, shift
}

// spellOutBatchNorms writes the batch norms that no layer took as a product and a sum, which later
// passes fuse with their neighbours.
func spellOutBatchNorms(g *graph.Graph) {
	f, exposed := study(g), exposedStrides(g, nil)
	expand(g, func(n *graph.Node) []*graph.Node {
		if !f.isFrozenNorm(n) || exposed[n.Outputs[0]] || len(n.Input("input").Shape) > mostDimensions {
			return []*graph.Node{n}
		}
		x := n.Input("input")
		scale, shift := normFactors(n, f.vectors(g, x, 1))
		product := before(n, like(x, "scaled"), "aten::mul.Tensor", x, along(g, scale, len(x.Shape)-1))
		become(n, "aten::add.Tensor", product.Outputs[0], along(g, shift, len(x.Shape)-1))
		return []*graph.Node{product, n}
	})
}

// A vectorMaker calls an operator at load, whose result has a value for each channel.
type vectorMaker func(op string, operands ...any) *graph.Value

func (f *facts) vectors(g *graph.Graph, x *graph.Value, axis int) vectorMaker {
	return func(op string, operands ...any) *graph.Value {
		v := &graph.Value{Name: x.Name + "_folded", DType: tensor.Float32, Shape: x.Shape[axis : axis+1]}
		f.loaded[v] = true
		return atLoad(g, v, op, operands...)
	}
}

// along returns a constant vector as the first of so many dimensions.
func along(g *graph.Graph, vector *graph.Value, rank int) *graph.Value {
	ones := slices.Repeat([]int{1}, rank-1)
	column := like(vector, "column")
	column.Shape = slices.Concat(vector.Shape, sym.Ints(ones...))
	return atLoad(g, column, "aten::reshape", vector, graph.Ints(append([]int{-1}, ones...)...))
}

// flat returns a constant tensor as a vector, and a number as it is.
func flat(g *graph.Graph, operand any) any {
	if v, ok := operand.(*graph.Value); ok {
		return atLoad(g, &graph.Value{Name: v.Name + "_flat"}, "aten::flatten.using_ints", v)
	}
	return operand
}
