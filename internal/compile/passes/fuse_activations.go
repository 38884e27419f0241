package passes

import "github.com/ndtorch/ndtorch/internal/compile/graph"

// fuseActivations has a packed layer or a group norm apply the activation that follows it.
func fuseActivations(g *graph.Graph) {
	f := study(g)
	remove(g, func(n *graph.Node) bool {
		kind, low, high := activation(n)
		layer := f.feeder(n.Input("self"))
		if kind == "" || layer == nil || !isPacked(layer) && layer.Op != opGroupNorm || layer.Arg("activation") != "" {
			return false
		}
		setArg(layer, "activation", kind)
		setArg(layer, "low", low)
		setArg(layer, "high", high)
		layer.Outputs = n.Outputs
		return true
	})
}
