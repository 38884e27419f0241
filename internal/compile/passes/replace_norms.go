package passes

import "github.com/ndtorch/ndtorch/internal/compile/graph"

// rmsNorm is the norm of T5 and Llama, as they spell it, before its weight.
var rmsNorm = func() call {
	const x = variable("x")
	mean := of("mean.dim", of("pow.Tensor_Scalar", x, 2.0), variable("axes"), variable("keepdim"), variable("dtype"))
	return times(x, of("rsqrt", plus(mean, variable("eps"))))
}()

// replaceNorms gives our kernels the norms of rows, and the group and instance norms among convolutions.
func replaceNorms(g *graph.Graph) {
	f, exposed, images := study(g), exposedStrides(g, nil), findLayouts(g)
	remove(g, func(n *graph.Node) bool {
		if len(n.Outputs) != 1 || !hasRank(n.Outputs[0], 1, mostDimensions) || exposed[n.Outputs[0]] {
			return false
		}
		x, weight, bias := n.Input("input"), n.Arg("weight"), n.Arg("bias")
		takes := func(axis int) bool {
			fits := func(operand any) bool { return operand == nil || isVector(operand, x.Shape[axis]) }
			return alike(x, n.Outputs[0]) && channelCount(x, axis) > 0 && fits(weight) && fits(bias)
		}
		switch n.Op {
		case "aten::layer_norm", "aten::rms_norm":
			eps := n.Arg("eps")
			if eps == nil {
				eps = 0x1p-23
			}
			if shape, _ := n.Arg("normalized_shape").([]any); len(shape) == 1 && takes(len(x.Shape)-1) {
				become(n, opLayerNorm, x, weight, bias, eps, n.Op == "aten::layer_norm")
			}
		case "aten::group_norm":
			if hasRank(x, 3, 4) && takes(1) && images.among(n) {
				become(n, opGroupNorm, x, n.Arg("num_groups"), weight, bias, n.Arg("eps"))
			}
		case "aten::instance_norm":
			if hasRank(x, 3, 4) && takes(1) && images.among(n) && n.Arg("use_input_stats") == true && n.Arg("running_mean") == nil {
				become(n, opGroupNorm, x, channelCount(x, 1), weight, bias, n.Arg("eps"))
			}
		case "aten::mul.Tensor":
			f.asRMSNorm(n)
			return f.weighsNorm(n)
		}
		return false
	})
}

func (f *facts) asRMSNorm(n *graph.Node) {
	bound := f.match(rmsNorm, n)
	x, _ := bound["x"].(*graph.Value)
	axes, _ := bound["axes"].([]any)
	eps, literal := number(bound["eps"])
	if !alike(x, n.Outputs[0]) || len(axes) != 1 || !literal || bound["keepdim"] != true || bound["dtype"] != nil {
		return
	}
	if last := len(x.Shape) - 1; isAxis(axes[0], x, last) && channelCount(x, last) > 0 {
		become(n, opLayerNorm, x, nil, nil, eps, false)
	}
}

// weighsNorm gives a constant vector to the norm that a node multiplies by it, if that has no weights yet.
func (f *facts) weighsNorm(n *graph.Node) bool {
	if n.Op != "aten::mul.Tensor" || !isFloat32(n.Arg("self")) {
		return false
	}
	x, weight := f.byChannel(n, "mul", len(n.Outputs[0].Shape)-1)
	norm := f.feeder(x)
	if norm == nil || norm.Op != opLayerNorm || norm.Args[1].Value != nil || norm.Args[2].Value != nil ||
		!isVector(weight, x.Shape[len(x.Shape)-1]) || !f.constant(weight) {
		return false
	}
	norm.Args[1].Value, norm.Outputs = weight, n.Outputs
	return true
}
