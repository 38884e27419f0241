package passes

import "github.com/ndtorch/ndtorch/internal/compile/graph"

// dropChecks removes the assertions that the graph itself proves. Those on sizes and on data stay.
func dropChecks(g *graph.Graph) {
	remove(g, func(n *graph.Node) bool {
		switch n.Op {
		case "aten::_assert_scalar":
			return n.Arg("self") == true
		case "aten::_assert_tensor_metadata":
			v, code, layout := n.Input("a"), n.Arg("dtype"), n.Arg("layout")
			return v != nil && v.Shape != nil && n.Arg("size") == nil && n.Arg("stride") == nil &&
				(code == nil || code == v.DType) && (layout == nil || layout == graph.Strided)
		}
		return false
	})
}
