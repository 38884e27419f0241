package exported

import (
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// takeAssignments turns a model's assignments to its buffers, such as self.last = x, into updates.
// Export appends a copy_ for each, with a name that no traced node gets. Those copies would be seen
// by each other and by the outputs, as the assignments are not.
func takeAssignments(g *graph.Graph) {
	uses, others := g.Uses(), len(g.Updates)
	for _, n := range slices.Backward(g.Body.Nodes) {
		buffer := n.Input("self")
		if n.Op != "aten::copy_" || !strings.HasPrefix(n.Name, "copy__default") ||
			buffer == nil || buffer.Weight == nil || len(n.Outputs) != 1 || len(uses[n.Outputs[0]]) > 0 {
			break
		}
		g.Updates = append(g.Updates, graph.Update{Weight: buffer, To: n.Arg("src")})
		g.Body.Nodes = g.Body.Nodes[:len(g.Body.Nodes)-1]
	}
	slices.Reverse(g.Updates[others:])
}
