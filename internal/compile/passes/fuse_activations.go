package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// fuseActivations has a packed layer or a group norm apply the activation that follows it.
func fuseActivations(g *graph.Graph) {
	f := study(g)
	remove(g, func(n *graph.Node) bool {
		kind, low, high := activation(n)
		layer := f.feeder(n.Input("self"))
		if kind == "" || layer == nil || !isPacked(layer) && layer.Op != opGroupNorm || layer.Arg("activation") != "" {
			return false
		}
		if f.gates(layer, n) {
			return false
		}
		setArg(layer, "activation", kind)
		setArg(layer, "low", low)
		setArg(layer, "high", high)
		layer.Outputs = n.Outputs
		return true
	})
}

// gates reports whether a layer's activation only multiplies another layer of the same input, as in SwiGLU.
// It then costs nothing in that formula, and the two layers can run as one.
func (f *facts) gates(layer, activation *graph.Node) bool {
	users := f.uses[activation.Outputs[0]]
	if layer.Op != opLinear || len(users) != 1 || users[0] == nil || users[0].Op != "aten::mul.Tensor" {
		return false
	}
	return slices.ContainsFunc(users[0].Args, func(arg graph.Arg) bool {
		v, _ := arg.Value.(*graph.Value)
		other := f.feeder(v)
		return other != nil && other.Op == opLinear && other.Arg("input") == layer.Arg("input")
	})
}
