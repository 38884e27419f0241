package passes

import (
	"math"
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// readFormula reads softmax(query × keys * scale + masks) × value, from its last product back.
func (a *attention) readFormula(f *facts) bool {
	weights, value := f.factorsOf(a.node)
	softmax, guarded := f.soleSource(weights), f.guardedSoftmax(weights)
	if guarded != nil {
		softmax = guarded
	}
	scores := softmax.Input("self")
	if name(softmax) != "aten::softmax" && name(softmax) != "aten::_softmax" || !alike(scores, weights) || !isLastAxis(softmax.Arg("dim"), scores) {
		return false
	}
	source := func(v *graph.Value) *graph.Node {
		if guarded != nil && v == softmax.Input("self") { // The guard reads it too.
			return f.origin(v)
		}
		return f.soleSource(v)
	}
	scores, mask := a.readMasks(scores, source)
	scores, scale := unscaled(scores, source)
	query, keys := f.factorsOf(source(scores))
	if query == nil {
		return false
	}
	if guarded != nil { // PyTorch's decomposition gives each factor the square root of the scale.
		var ofQuery, ofKeys float64
		query, ofQuery = unscaled(query, source)
		keys, ofKeys = unscaled(keys, source)
		scale *= ofQuery * ofKeys
	}
	key := f.untransposed(keys)
	if !isFloat32(key) {
		key = like(keys, "t")
		key.Shape = slices.Clone(keys.Shape)
		slices.Reverse(key.Shape[len(key.Shape)-2:])
		a.add(before(a.node, key, "aten::transpose.int", keys, int64(-1), int64(-2)))
	}
	a.operands = []any{query, key, value, mask, false, scale, false, guarded == nil, a.fills}
	return true
}

// soleSource is origin for a float32 tensor that has only one use.
func (f *facts) soleSource(v *graph.Value) *graph.Node {
	if len(f.uses[v]) != 1 || !isFloat32(v) {
		return &graph.Node{}
	}
	return f.origin(v)
}

// guardedSoftmax returns the softmax in some weights, if they are zeros in its place wherever a whole row
// of scores is minus infinity. That is what run_decompositions() makes of the one in PyTorch's attention.
func (f *facts) guardedSoftmax(weights *graph.Value) *graph.Node {
	where := f.soleSource(weights)
	blind := f.origin(where.Input("condition"))
	sees := f.origin(blind.Input("self"))
	seen := f.origin(sees.Input("self"))
	hidden := f.origin(seen.Input("self"))
	zeros, softmax := f.origin(where.Input("self")), f.origin(where.Input("other"))
	ops := []string{where.Op, blind.Op, sees.Op, seen.Op, hidden.Op, zeros.Op}
	if !slices.Equal(ops, []string{"aten::where.self", "aten::logical_not", "aten::any.dim", "aten::logical_not", "aten::eq.Scalar", "aten::full_like"}) {
		return nil
	}
	fill, literal := number(zeros.Arg("fill_value"))
	if !literal || fill != 0 || hidden.Arg("other") != math.Inf(-1) || hidden.Input("self") != softmax.Input("self") ||
		!isLastAxis(sees.Arg("dim"), weights) || sees.Arg("keepdim") != true {
		return nil
	}
	return softmax
}

// unscaled goes back past a product with a positive number, or a division by one.
func unscaled(v *graph.Value, source func(*graph.Value) *graph.Node) (bare *graph.Value, scale float64) {
	how, left, right := arithmetic(source(v))
	factor, literal := number(right)
	switch {
	case !literal || factor <= 0:
	case how == "mul":
		return left.(*graph.Value), factor
	case how == "div":
		return left.(*graph.Value), 1 / factor
	}
	return v, 1
}

// readMasks goes back past what is added to some scores or hides them, and returns the sum of that.
func (a *attention) readMasks(scores *graph.Value, source func(*graph.Value) *graph.Node) (bare *graph.Value, sum any) {
	for {
		n := source(scores)
		from, mask := n.Input("self"), n.Input("other")
		how, _, _ := arithmetic(n)
		// To add a number is to fill with it, if it swallows any score and meets no other mask.
		fill, _ := number(n.Arg("value"))
		swallows := math.IsInf(fill, -1) || fill < -1e30 && sum == nil && name(source(from)) != "aten::add"
		switch {
		case !alike(from, scores):
			return scores, sum
		case n.Op == "aten::masked_fill.Scalar" && isBool(n.Input("mask")) && swallows:
			mask, a.fills = a.scoresOf(n.Input("mask"), fill, 0), true
		case how != "add" || mask == nil:
			return scores, sum
		}
		if sum != nil {
			mask = a.add(before(a.node, &graph.Value{Name: mask.Name + "_sum"}, "aten::add.Tensor", mask, sum))
		}
		scores, sum = from, mask
	}
}

// factorsOf returns the operands of a product of two batches of matrices, unless one is broadcast.
func (f *facts) factorsOf(n *graph.Node) (left, right *graph.Value) {
	switch {
	case reshapes[n.Op]:
		left, right = f.unflattenedFactors(n)
	case n.Op == "aten::matmul" || n.Op == "aten::bmm":
		left, right = n.Input("self"), n.Input(n.Args[1].Name)
	}
	if !hasRank(left, 3, 4) || !hasRank(right, 3, 4) || !sameSizes(left.Shape[:len(left.Shape)-2], right.Shape[:len(right.Shape)-2]) {
		return nil, nil
	}
	return left, right
}

// unflattenedFactors reads what run_decompositions() makes of a product with two dimensions of batches:
// it joins those, multiplies, and parts them again.
func (f *facts) unflattenedFactors(parted *graph.Node) (left, right *graph.Value) {
	product := f.soleSource(parted.Input("self"))
	joins := func(joined, whole *graph.Value) bool {
		return hasRank(joined, 3, 3) && hasRank(whole, 4, 4) && sameSizes(joined.Shape[1:], whole.Shape[2:]) &&
			sameSizes(whole.Shape[:2], parted.Outputs[0].Shape[:2])
	}
	if product.Op != "aten::bmm" || !hasRank(parted.Outputs[0], 4, 4) || !joins(product.Outputs[0], parted.Outputs[0]) {
		return nil, nil
	}
	whole := func(joined *graph.Value) *graph.Value {
		if n := f.soleSource(joined); reshapes[n.Op] && joins(joined, n.Input("self")) {
			return f.uncopied(n.Input("self"))
		}
		return nil
	}
	return whole(product.Input("self")), whole(product.Input("mat2"))
}
