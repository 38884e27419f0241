package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// dropDeadCode removes the pure nodes whose outputs nothing reads. A weight that only they read is
// then never loaded.
func dropDeadCode(g *graph.Graph) {
	live := map[*graph.Value]bool{}
	read := func(v *graph.Value) { live[v] = true }
	graph.EachValue(g.Body.Outputs, read)
	for _, nodes := range []*[]*graph.Node{&g.Body.Nodes, &g.Init} {
		var kept []*graph.Node
		for _, n := range slices.Backward(*nodes) {
			if !pure(n) || slices.ContainsFunc(n.Outputs, func(v *graph.Value) bool { return live[v] }) {
				n.EachRead(read)
				kept = append(kept, n)
			}
		}
		slices.Reverse(kept)
		*nodes = kept
	}
}
