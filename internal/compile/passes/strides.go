package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// seesStrides has the operators whose results depend on how an argument lies in memory.
var seesStrides = atenSet(`as_strided as_strided_ as_strided_copy as_strided_scatter _reshape_alias
	stride sym_stride storage_offset sym_storage_offset is_contiguous sym_is_contiguous is_set_to
	view_as_complex view_as_complex_copy`)

// exposedStrides returns the values that must keep their strides, because a result depends on them.
// That is so for memory that is written, since strides decide whether reshape copies, and for the
// arguments of random operators, which draw in memory order. It is so for all that those values
// are made from, back to a node whose result has the same strides whatever it is given, or that
// mends accepts.
func exposedStrides(g *graph.Graph, mends func(*graph.Node) bool) map[*graph.Value]bool {
	aliases := g.Aliases()
	exposed := map[*graph.Value]bool{}
	for _, n := range slices.Backward(g.Body.Nodes) {
		passesOn := false
		for _, v := range n.Outputs {
			exposed[v] = exposed[v] || aliases.Written(v)
			passesOn = passesOn || exposed[v] && v.Kind != graph.Int
		}
		if passesOn && (alwaysContiguous(n) || mends != nil && mends(n)) {
			passesOn = false
		}
		if passesOn || dependsOnStrides(n) {
			n.EachRead(func(v *graph.Value) { exposed[v] = true })
		}
	}
	return exposed
}

func dependsOnStrides(n *graph.Node) bool {
	if n.Op == "aten::_assert_tensor_metadata" {
		return n.Arg("stride") != nil
	}
	return !known(n) || seesStrides[name(n)] || n.Op == "aten::view.dtype" || n.Op == "aten::view_copy.dtype" || random(n)
}

func alwaysContiguous(n *graph.Node) bool {
	switch n.Op {
	case "aten::linear", opLinear, opLinears, opLayerNorm:
		return true
	case "aten::clone":
		return n.Arg("memory_format") == graph.Contiguous
	}
	return false
}
