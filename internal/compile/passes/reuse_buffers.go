package passes

import (
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/plan"
)

// reuseBuffers lets elementwise operators write over an argument that is no longer needed, and
// convolutions over such a residual.
func reuseBuffers(g *graph.Graph) {
	f, exposed := study(g), exposedStrides(g, nil)
	// Squeezing a dynamic size that happens to be 1 gives other shapes than export saw, and an
	// in-place operator cannot broadcast to mend that.
	if slices.ContainsFunc(g.Body.Nodes, squeezesDynamicSize) {
		return
	}
	var chosen []*graph.Node
	for _, n := range g.Body.Nodes {
		if elementwise[name(n)] && !n.Writes() && f.consumes(n) && !exposed[n.Outputs[0]] ||
			n.Op == opFormula && !isPlaced(n) && f.mayOverwrite(n, n.Input("self")) ||
			n.Op == opConvolution && !isPlaced(n) && f.mayOverwrite(n, n.Input("residual")) {
			chosen = append(chosen, n)
		}
	}
	for _, n := range chosen {
		if op := strings.Replace(n.Op, name(n), name(n)+"_", 1); plan.Find(op) != nil {
			n.Op = op
		}
	}
}

func squeezesDynamicSize(n *graph.Node) bool {
	self := n.Input("self")
	if name(n) != "aten::squeeze" || self == nil {
		return false
	}
	_, fixed := self.FixedShape()
	squeezedAsSeen := n.Op == "aten::squeeze.dim" && len(n.Outputs[0].Shape) < len(self.Shape)
	return !fixed && !squeezedAsSeen
}
