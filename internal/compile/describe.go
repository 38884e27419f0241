package compile

import (
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/compile/signature"
)

// Describe tells of a graph that has not been compiled, and needs no engine. Only Compile finds
// out whether it is stateful.
func Describe(g *graph.Graph, s *signature.Signature) *program.Info {
	info := &program.Info{
		Inputs:    s.InputSpecs(),
		Outputs:   s.OutputSpecs(func(i int) any { return g.Body.Outputs[i] }),
		Operators: map[string]int{},
	}
	custom := false
	for n := range g.Nodes() {
		if n.Op != graph.OpUnpack {
			info.Operators[n.Op]++
		}
		custom = custom || !n.Builtin() && !strings.HasPrefix(n.Op, "aten::") && !strings.HasPrefix(n.Op, "ndtorch::")
	}
	if custom { // Its operators may not be safe on zeros.
		for i := range info.Inputs {
			info.Inputs[i].Example = nil
		}
	}
	counted := map[*graph.Storage]bool{}
	for v := range g.Uses() {
		if v.Weight != nil && !counted[v.Weight.Storage] {
			counted[v.Weight.Storage] = true
			info.Parameters += v.Weight.Storage.Size / int64(v.DType.Size())
		}
	}
	return info
}
