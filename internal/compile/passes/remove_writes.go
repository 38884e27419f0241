package passes

import (
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/plan"
)

// removeWrites turns in-place operators such as relu_ into their pure twins, where no alias would
// see the difference. The other passes keep away from memory that is written.
func removeWrites(g *graph.Graph) {
	f := study(g)
	for _, n := range g.Body.Nodes {
		inPlace := name(n)
		twin, ok := strings.CutSuffix(inPlace, "_")
		op := strings.Replace(n.Op, inPlace, twin, 1)
		if ok && elementwise[twin] && f.consumes(n) && plan.Find(op) != nil {
			n.Op = op
			n.Args[0].Written, n.Args[0].Aliased = false, false
		}
	}
}
