package passes

import "github.com/ndtorch/ndtorch/internal/compile/graph"

// fuseMaxima has a packed layer keep only each text's largest results. With an output for each word of a
// vocabulary, all of its results would take far more memory than the rest of a call.
func fuseMaxima(g *graph.Graph) {
	f, moved := study(g), map[*graph.Node]bool{}
	for _, n := range g.Body.Nodes {
		if n.Op != "aten::segment_reduce" || n.Arg("reduce") != "max" || n.Arg("axis") != int64(0) || n.Arg("initial") != nil || n.Arg("offsets") != nil {
			continue
		}
		layer, lengths := f.feeder(n.Input("data")), n.Input("lengths")
		if layer == nil || layer.Op != opLinear || !hasRank(n.Arg("data"), 2, 2) || lengths == nil || len(lengths.Shape) != 1 || f.touchesWritten(layer) {
			continue
		}
		if layer.Arg("residual") == nil && layer.Arg("activation") == "" && layer.Arg("scale") == nil {
			moved[layer] = true
			become(n, opLinearMaxima, layer.Arg("input"), layer.Arg("weights"), lengths)
		}
	}
	remove(g, func(n *graph.Node) bool { return moved[n] })
}
