package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
)

// become changes what a node calls, with operands by position. It keeps the node's outputs, and
// its name and source line for errors and profiles.
func become(n *graph.Node, op string, operands ...any) {
	n.Op, n.Args = op, graph.NewNode(op, nil, operands...).Args
}

// setArg changes one argument of a bound node.
func setArg(n *graph.Node, name string, operand any) {
	n.Args[slices.IndexFunc(n.Args, func(a graph.Arg) bool { return a.Name == name })].Value = operand
}

// like returns a new value with the dtype and shape of v.
func like(v *graph.Value, suffix string) *graph.Value {
	return &graph.Value{Name: v.Name + "_" + suffix, DType: v.DType, Shape: v.Shape}
}

// atLoad adds a node that runs once, and returns its output.
func atLoad(g *graph.Graph, out *graph.Value, op string, operands ...any) *graph.Value {
	g.Init = append(g.Init, graph.NewNode(op, []*graph.Value{out}, operands...))
	return out
}

// remove drops the nodes of the outermost block that gone accepts. It calls gone in order.
func remove(g *graph.Graph, gone func(*graph.Node) bool) {
	var kept []*graph.Node
	for _, n := range g.Body.Nodes {
		if !gone(n) {
			kept = append(kept, n)
		}
	}
	g.Body.Nodes = kept
}

// expand replaces each node of the outermost block by those that with returns.
func expand(g *graph.Graph, with func(*graph.Node) []*graph.Node) {
	var nodes []*graph.Node
	for _, n := range g.Body.Nodes {
		nodes = append(nodes, with(n)...)
	}
	g.Body.Nodes = nodes
}

// before returns a node that does part of the work of n, and has its source line.
func before(n *graph.Node, out *graph.Value, op string, operands ...any) *graph.Node {
	part := graph.NewNode(op, []*graph.Value{out}, operands...)
	part.Source = n.Source
	return part
}

// unsqueezed returns a node that gives x one more dimension, for n.
func unsqueezed(n *graph.Node, x *graph.Value, axis int) *graph.Node {
	out := like(x, "unsqueezed")
	out.Shape = slices.Insert(slices.Clone(x.Shape), axis, sym.Int(1))
	return before(n, out, "aten::unsqueeze", x, int64(axis))
}
