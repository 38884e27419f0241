package passes

import (
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/method"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// packLinears lays the weights of linear layers out for our kernels, once, at a precision.
func packLinears(g *graph.Graph, precision tensor.Precision) {
	f := study(g)
	tables := map[*graph.Value]bool{}
	for _, n := range g.Body.Nodes {
		if n.Op == "aten::embedding" {
			tables[n.Input("weight")] = true
		}
	}
	layers := map[*graph.Node]tensor.Precision{}
	tied := map[*graph.Value]bool{}
	for _, n := range g.Body.Nodes {
		if n.Op != "aten::linear" {
			continue
		}
		shape, ok := f.packable(n)
		if !ok || !f.packableBias(n) && !hasRank(n.Arg("bias"), 1, 1) || len(shape) != 2 || shape[0] < native.VectorLanes/2 && shape[1]*native.VectorLanes*4 > negligibleBytes {
			continue
		}
		// A layer that is tied to a table stays exact, and look-ups read its packed weights.
		weight := n.Input("weight")
		layers[n], tied[weight] = method.Linear(shape[0], shape[1], precision), tables[weight]
		if tied[weight] {
			layers[n] = tensor.AsExported
		}
	}

	isTied := func(n *graph.Node) bool { return n.Op == "aten::embedding" && tied[n.Input("weight")] }
	keptTwice := f.keptTwice(g, func(n *graph.Node, v *graph.Value) bool {
		_, isLayer := layers[n]
		return (isLayer || isTied(n)) && v != n.Arg("input")
	})
	packed := map[*graph.Value]*graph.Value{}
	for _, n := range g.Body.Nodes {
		own, isLayer := layers[n]
		if weight := n.Input("weight"); isLayer && (own != tensor.AsExported || !keptTwice(weight)) {
			bias, residual := n.Arg("bias"), any(nil)
			if !f.packableBias(n) { // Each call computes it.
				bias, residual = nil, bias
			}
			packed[weight] = atLoad(g, packedValue(weight), opPackLinear, weight, bias, string(own))
			become(n, opLinear, n.Arg("input"), packed[weight], residual)
		}
	}
	for _, n := range g.Body.Nodes {
		if table := packed[n.Input("weight")]; isTied(n) && table != nil {
			become(n, opEmbedding, table, n.Arg("indices"))
		}
	}
}
