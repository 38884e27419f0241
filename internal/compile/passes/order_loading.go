package passes

import "github.com/ndtorch/ndtorch/internal/compile/graph"

// orderLoading finishes the work on one weight before it starts on the next, so that what lies between
// a stored weight and a packed one exists for one layer at a time.
func orderLoading(g *graph.Graph) {
	waiting := map[*graph.Value]*graph.Node{}
	for _, n := range g.Init {
		for _, v := range n.Outputs {
			waiting[v] = n
		}
	}
	g.Init = nil
	var load func(v *graph.Value)
	load = func(v *graph.Value) {
		n := waiting[v]
		if n == nil {
			return
		}
		for _, out := range n.Outputs {
			delete(waiting, out)
		}
		n.EachRead(load)
		g.Init = append(g.Init, n)
	}
	for _, n := range g.Body.Nodes {
		n.EachRead(load)
	}
	graph.EachValue(g.Body.Outputs, load)
}
