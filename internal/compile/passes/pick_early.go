package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
)

// pickEarly picks rows before the layers that treat each row alone, where nothing reads the other rows. So a
// classifier that reads a text's first token runs its last MLP on that token only.
func pickEarly(g *graph.Graph) {
	if !g.Storable || g.FewRows { // Only an encoder's own graph is sure to mind neither strides nor an empty pick.
		return
	}
	f := study(g)
	moved := map[*graph.Node]bool{}
	rewritten := map[*graph.Node][]*graph.Node{}
	for _, pick := range slices.Backward(g.Body.Nodes) {
		if layers := f.feedingOnly(g, pick); slices.ContainsFunc(layers, func(n *graph.Node) bool { return n.Op == "aten::linear" }) {
			for _, n := range layers {
				moved[n] = true
			}
			rewritten[pick] = f.afterPick(pick, layers)
		}
	}
	expand(g, func(n *graph.Node) []*graph.Node {
		if moved[n] {
			return nil
		} else if nodes := rewritten[n]; nodes != nil {
			return nodes
		}
		return []*graph.Node{n}
	})
}

// feedingOnly returns, in order, the nodes that go row by row and whose results reach nothing but a node that picks rows.
func (f *facts) feedingOnly(g *graph.Graph, pick *graph.Node) (nodes []*graph.Node) {
	x, axis := pick.Input("self"), 0
	if pick.Op == "aten::select.int" {
		axis = 1
	} else if pick.Op != "aten::index_select" {
		return nil
	}
	if !hasRank(x, axis+2, axis+2) || !isAxis(pick.Arg("dim"), x, axis) {
		return nil
	}
	within := map[*graph.Node]bool{pick: true}
	for _, n := range slices.Backward(g.Body.Nodes[:f.position[pick]]) {
		if !f.goesByRow(n, x.Shape[:axis+1]) {
			continue
		}
		if uses := f.uses[n.Outputs[0]]; len(uses) > 0 && !slices.ContainsFunc(uses, func(user *graph.Node) bool { return !within[user] }) {
			within[n], nodes = true, append(nodes, n)
		}
	}
	slices.Reverse(nodes)
	return nodes
}

// goesByRow reports whether each row of a node's result comes from the same row of its operands, and from weights.
func (f *facts) goesByRow(n *graph.Node, rows []*sym.Expr) bool {
	how, _, _ := arithmetic(n)
	kind, _, _ := activation(n)
	normalized, _ := n.Arg("normalized_shape").([]any)
	goes := how != "" || kind != "" || n.Op == "aten::linear" || n.Op == "aten::narrow" && isLastAxis(n.Arg("dim"), n.Input("self")) ||
		(n.Op == "aten::layer_norm" || n.Op == "aten::rms_norm") && len(normalized) == 1
	hasRows := func(v *graph.Value) bool {
		return hasRank(v, len(rows)+1, len(rows)+1) && sameSizes(v.Shape[:len(rows)], rows)
	}
	n.EachRead(func(v *graph.Value) {
		if isWeight := v == n.Input("weight"); f.constant(v) {
			goes = goes && (isWeight || hasRank(v, 0, 1))
		} else {
			goes = goes && !isWeight && hasRows(v)
		}
	})
	return goes && hasRows(n.Outputs[0]) && !f.touchesWritten(n)
}

// afterPick returns the nodes that take the place of a pick: one for each tensor that the layers read, and then the layers.
func (f *facts) afterPick(pick *graph.Node, layers []*graph.Node) (nodes []*graph.Node) {
	result, picked := pick.Outputs[0], map[*graph.Value]*graph.Value{}
	fewer := func(v *graph.Value) *graph.Value {
		out, width := like(v, "picked"), v.Shape[len(v.Shape)-1]
		out.Shape, out.Strides = []*sym.Expr{result.Shape[0], width}, []*sym.Expr{width, sym.Int(1)}
		return out
	}
	for _, n := range layers {
		for i, arg := range n.Args {
			v, isValue := arg.Value.(*graph.Value)
			if !isValue || f.constant(v) {
				continue
			}
			if picked[v] == nil {
				picked[v] = fewer(v)
				rows := before(pick, like(picked[v], "apart"), pick.Op, v, pick.Arg("dim"), pick.Arg("index"))
				nodes = append(nodes, rows, before(pick, picked[v], "aten::contiguous", rows.Outputs[0]))
			}
			n.Args[i].Value = picked[v]
		}
		out := fewer(n.Outputs[0])
		if n.Op == "aten::narrow" {
			setArg(n, "dim", int64(-1))
			out.Strides = nil
		}
		picked[n.Outputs[0]], n.Outputs[0] = out, out
		nodes = append(nodes, n)
	}
	return append(nodes, before(pick, result, "aten::contiguous", picked[pick.Input("self")]))
}
