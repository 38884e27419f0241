package passes

import (
	"math"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// fuseActivations has a packed layer apply the activation that follows it.
func fuseActivations(g *graph.Graph) {
	f := study(g)
	remove(g, func(n *graph.Node) bool {
		layer := f.feeder(n.Input("self"))
		if !isPacked(layer) || layer.Arg("activation") != "" {
			return false
		}
		kind, low, high := activation(n)
		if kind == "" {
			return false
		}
		setArg(layer, "activation", kind)
		setArg(layer, "low", low)
		setArg(layer, "high", high)
		layer.Outputs = n.Outputs
		return true
	})
}

// activation describes a node as the kernels take it, or returns "".
func activation(n *graph.Node) (kind string, low, high float64) {
	switch n.Op {
	case "aten::relu":
		return "clamp", 0, math.Inf(1)
	case "aten::relu6":
		return "clamp", 0, 6
	case "aten::hardtanh":
		low, ok := number(n.Arg("min_val"))
		if high, also := number(n.Arg("max_val")); ok && also && low <= high {
			return "clamp", low, high
		}
	case "aten::gelu":
		return map[any]string{"none": "gelu", "tanh": "gelu_tanh"}[n.Arg("approximate")], 0, 0
	case "aten::silu":
		return "silu", 0, 0
	case "aten::hardswish":
		return "hardswish", 0, 0
	}
	return "", 0, 0
}
