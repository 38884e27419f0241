package passes

import "github.com/ndtorch/ndtorch/internal/compile/graph"

// fuseResiduals has a packed layer add a tensor to its result while that is still in registers.
// The layer moves to where the addition was.
func fuseResiduals(g *graph.Graph) {
	f, exposed := study(g), exposedStrides(g, nil)
	moved, fused := map[*graph.Node]bool{}, map[*graph.Node]bool{}
	for _, n := range g.Body.Nodes {
		a, b := n.Input("self"), n.Input("other")
		if how, _, _ := arithmetic(n); how != "add" || b == nil || exposed[n.Outputs[0]] {
			continue
		}
		for _, sides := range [][2]*graph.Value{{a, b}, {b, a}} {
			layer := f.feeder(sides[0])
			if fused[layer] || !alike(sides[0], n.Outputs[0]) || !isPacked(layer) || layer.Arg("residual") != nil || layer.Arg("activation") != "" || f.touchesWritten(layer) {
				continue
			}
			moved[layer], fused[n] = true, true
			n.Name, n.Source = layer.Name, layer.Source
			n.Op, n.Args = layer.Op, layer.Args
			setArg(n, "residual", sides[1])
			break
		}
	}
	remove(g, func(n *graph.Node) bool { return moved[n] })
}

func isPacked(n *graph.Node) bool { return n != nil && (n.Op == opLinear || n.Op == opConvolution) }
