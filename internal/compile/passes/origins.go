package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// reshapes has the operators that keep their argument's elements in order.
var reshapes = atenSet(`view _unsafe_view reshape`)

// origin returns the node in the outermost block that gives v, if no memory of that node is ever written.
// Otherwise it returns an empty node, so that calls chain.
func (f *facts) origin(v *graph.Value) *graph.Node {
	n := f.producers[v]
	if _, outermost := f.position[n]; !outermost || f.touchesWritten(n) {
		return &graph.Node{}
	}
	return n
}

// uncopied goes back past the operators that give just the elements and the shape of their argument.
func (f *facts) uncopied(v *graph.Value) *graph.Value {
	for {
		n := f.origin(v)
		copies := n.Op == "aten::clone" || n.Op == "aten::contiguous" || n.Op == "aten::expand" || n.Op == "aten::slice.Tensor"
		if !copies || !alike(n.Input("self"), v) {
			return v
		}
		v = n.Input("self")
	}
}

// untransposed returns the tensor that gives v when its last two dimensions swap, or nil.
func (f *facts) untransposed(v *graph.Value) *graph.Value {
	n, last := f.origin(v), len(v.Shape)-1
	swaps := func(a, b any) bool { return isAxis(a, v, last) && isAxis(b, v, last-1) }
	switch order, _ := n.Arg("dims").([]any); {
	case n.Op == "aten::transpose.int" && (swaps(n.Arg("dim0"), n.Arg("dim1")) || swaps(n.Arg("dim1"), n.Arg("dim0"))):
	case n.Op == "aten::permute" && slices.Equal(order, graph.Ints(0, 1, 3, 2)):
	default:
		return nil
	}
	return n.Input("self")
}
