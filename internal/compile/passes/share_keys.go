package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
)

// shareKeys has attention read each head of keys and values where it lies, where the model copies it for
// each head of queries that it serves, as transformers' repeat_kv does. The copies are left for dropDeadCode.
func shareKeys(g *graph.Graph) {
	f := study(g)
	for _, n := range g.Body.Nodes {
		query, key, value := n.Input("query"), n.Input("key"), n.Input("value")
		if n.Op != opAttention || !hasRank(query, 4, 4) || !hasRank(key, 4, 4) || !query.Shape[1].Equal(key.Shape[1]) {
			continue
		}
		key, value = f.unrepeated(key), f.unrepeated(value)
		if key != nil && value != nil && key.Shape[1].Equal(value.Shape[1]) {
			setArg(n, "key", key)
			setArg(n, "value", value)
			setArg(n, "enable_gqa", true)
		}
	}
}

// unrepeated returns the tensor whose heads v has several times each, in a row, or nil.
func (f *facts) unrepeated(v *graph.Value) *graph.Value {
	n := f.origin(v)
	var x *graph.Value
	switch {
	case !hasRank(v, 4, 4):
	case n.Op == "aten::repeat_interleave.self_int" && isAxis(n.Arg("dim"), v, 1):
		x = n.Input("self")
	case reshapes[n.Op]:
		expansion := f.origin(f.uncopied(n.Input("self")))
		wider := f.uncopied(expansion.Input("self"))
		if added := f.origin(wider); expansion.Op == "aten::expand" && added.Op == "aten::unsqueeze" && hasRank(wider, 5, 5) &&
			isAxis(added.Arg("dim"), wider, 2) && sameButAlong(wider, expansion.Outputs[0], 2) {
			x = added.Input("self")
		}
	}
	if !sameButAlong(x, v, 1) {
		return nil
	}
	return x
}

// sameButAlong reports whether two float32 tensors are known to have the same shape, but for one axis.
func sameButAlong(v, w *graph.Value, axis int) bool {
	others := func(x *graph.Value) []*sym.Expr { return slices.Concat(x.Shape[:axis], x.Shape[axis+1:]) }
	return hasRank(v, axis+1, mostDimensions) && hasRank(w, axis+1, mostDimensions) && sameSizes(others(v), others(w))
}
