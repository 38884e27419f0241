package passes

import "github.com/ndtorch/ndtorch/internal/compile/graph"

// All the results of merged layers exist at once, so they are few and lie close together.
const mostMerged, furthestMerged = 4, 32

// mergeProjections runs the linear layers that share an input, such as attention's Q, K and V, as
// one operator. It converts the input once and wakes the threads once. Each result keeps its own
// memory, so nothing after it can tell.
func mergeProjections(g *graph.Graph) {
	f := study(g)
	type key struct{ input, format, balance any }
	open, groups := map[key]*graph.Node{}, map[*graph.Node][]*graph.Node{}
	remove(g, func(n *graph.Node) bool {
		if n.Op != opLinear || n.Arg("residual") != nil || n.Arg("activation") != "" || n.Arg("scale") != nil || f.touchesWritten(n) || f.packing(n) == nil {
			return false
		}
		k := key{n.Arg("input"), f.packing(n).Arg("format"), f.packing(n).Arg("balance")}
		first := open[k]
		if first == nil || len(groups[first]) == mostMerged || f.position[n]-f.position[first] > furthestMerged {
			first, open[k] = n, n
		}
		groups[first] = append(groups[first], n)
		return first != n
	})
	expand(g, func(n *graph.Node) []*graph.Node {
		if len(groups[n]) < 2 {
			return []*graph.Node{n}
		}
		var weights []any
		var outputs []*graph.Value
		for _, layer := range groups[n] {
			weights, outputs = append(weights, layer.Arg("weights")), append(outputs, layer.Outputs[0])
		}
		list := &graph.Value{Name: n.Name + "_merged", Kind: graph.List}
		n.Outputs = []*graph.Value{list}
		become(n, opLinears, n.Arg("input"), weights)
		return []*graph.Node{n, graph.NewNode(graph.OpUnpack, outputs, list)}
	})
}
