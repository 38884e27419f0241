package passes

import "github.com/ndtorch/ndtorch/internal/compile/graph"

// restoreStrides mends what follows a node whose result has other strides than export saw: a view
// may now have to copy, and the model's outputs go back to being contiguous.
func restoreStrides(g *graph.Graph) {
	changed := map[*graph.Value]bool{}
	contiguous := func(v *graph.Value) *graph.Node {
		return graph.NewNode("aten::contiguous", []*graph.Value{like(v, "contiguous")}, v)
	}
	expand(g, func(n *graph.Node) []*graph.Node {
		follows := false
		n.EachRead(func(v *graph.Value) { follows = follows || changed[v] })
		differs := follows && !alwaysContiguous(n) || changesStrides(n)
		for _, v := range n.Outputs {
			changed[v] = differs && (v.Kind == graph.Tensor || v.Kind == graph.List)
		}
		if !follows {
			return []*graph.Node{n}
		}
		switch n.Op {
		case "aten::view", "aten::_unsafe_view":
			become(n, "aten::reshape", n.Arg("self"), n.Arg("size"))
		case "aten::view_as":
			n.Op = "aten::reshape_as"
		case "aten::group_norm", "aten::native_group_norm":
			// With the channels last, its kernel finds the variance by a formula that cancels badly.
			if input := n.Input("input"); input != nil {
				before := contiguous(input)
				setArg(n, "input", before.Outputs[0])
				return []*graph.Node{before, n}
			}
		}
		return []*graph.Node{n}
	})
	for i, operand := range g.Body.Outputs {
		if v, ok := operand.(*graph.Value); ok && changed[v] && v.Kind == graph.Tensor {
			n := contiguous(v)
			g.Body.Nodes, g.Body.Outputs[i] = append(g.Body.Nodes, n), n.Outputs[0]
		}
	}
}

func changesStrides(n *graph.Node) bool {
	return n.Op == opConvolution || n.Op == opMaxPool || n.Op == opAttention || n.Op == opLinear && n.Arg("residual") != nil
}
