package passes

import (
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/method"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// reduceAttention has our kernel multiply in integers, where that suits a precision. A step of generation
// is left alone: it goes by the pages that it is given.
func reduceAttention(g *graph.Graph, precision tensor.Precision) {
	pages := method.Attention(precision)
	if pages == tensor.Float32Pages {
		return
	}
	for _, n := range g.Body.Nodes {
		if isDenseAttention(n) {
			setArg(n, "pages", pages.Values)
		}
	}
}

func isDenseAttention(n *graph.Node) bool { return n.Op == opAttention || n.Op == opAttendWithin }

func isReducedAttention(n *graph.Node) bool { return isDenseAttention(n) && n.Arg("pages") != nil }
