package passes

import (
	"math"
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// replaceAttention gives attention to our kernel, whether it is one operator or is spelled out with
// a softmax between two products. Masks are turned into scores by nodes of their own, which
// mergeDuplicates then shares among the layers.
func replaceAttention(g *graph.Graph) {
	f, exposed := study(g), exposedStrides(g, nil)
	expand(g, func(n *graph.Node) []*graph.Node {
		a := &attention{node: n}
		if len(n.Outputs) != 1 || !hasRank(n.Outputs[0], 3, 4) || exposed[n.Outputs[0]] || !a.readOperator() && !a.readFormula(f) {
			return []*graph.Node{n}
		}
		if len(n.Outputs[0].Shape) == 4 {
			become(n, opAttention, a.operands...)
			return append(a.nodes, n)
		}
		for i := range 3 {
			a.operands[i] = a.add(unsqueezed(n, a.operands[i].(*graph.Value), 0))
		}
		become(n, "aten::select.int", a.add(before(n, &graph.Value{Name: n.Name + "_heads"}, opAttention, a.operands...)), int64(0), int64(0))
		return append(a.nodes, n)
	})
}

// attention is what it takes to call the kernel in place of a node.
type attention struct {
	node     *graph.Node
	nodes    []*graph.Node // to run first
	operands []any
}

func (a *attention) add(n *graph.Node) *graph.Value {
	a.nodes = append(a.nodes, n)
	return n.Outputs[0]
}

// scoresOf turns a boolean mask into what to add where it is true, and where it is false.
func (a *attention) scoresOf(mask *graph.Value, ifTrue, ifFalse float64) *graph.Value {
	scores := like(mask, "scores")
	scores.DType = tensor.Float32
	return a.add(before(a.node, scores, "aten::where.Scalar", mask, ifTrue, ifFalse))
}

func isBool(v *graph.Value) bool { return v != nil && v.Shape != nil && v.DType == tensor.Bool }

func (a *attention) readOperator() bool {
	n, rank := a.node, len(a.node.Outputs[0].Shape)
	if n.Op != "aten::scaled_dot_product_attention" || n.Arg("dropout_p") != 0.0 {
		return false
	}
	heads, mask := []any{n.Arg("query"), n.Arg("key"), n.Arg("value")}, n.Arg("attn_mask")
	if slices.ContainsFunc(heads, func(v any) bool { return !hasRank(v, rank, rank) }) {
		return false
	} else if given := n.Input("attn_mask"); isBool(given) {
		mask = a.scoresOf(given, 0, math.Inf(-1))
	} else if mask != nil && !isFloat32(mask) {
		return false
	}
	a.operands = append(heads, mask, n.Arg("is_causal"), n.Arg("scale"), n.Arg("enable_gqa"))
	return true
}

// readFormula reads softmax(query × keys * scale + masks) × value, from its last product back.
func (a *attention) readFormula(f *facts) bool {
	source := func(v *graph.Value) *graph.Node {
		if n := f.feeder(v); n != nil && !f.touchesWritten(n) && isFloat32(v) {
			return n
		}
		return &graph.Node{}
	}
	weights, value := factorsOf(a.node)
	softmax := source(weights)
	scores := softmax.Input("self")
	if name(softmax) != "aten::softmax" && name(softmax) != "aten::_softmax" || !alike(scores, weights) || !isAxis(softmax.Arg("dim"), scores, len(scores.Shape)-1) {
		return false
	}
	scores, mask := a.readMasks(scores, source)
	scale := 1.0
	how, left, right := arithmetic(source(scores))
	if factor, literal := number(right); literal && factor > 0 && (how == "mul" || how == "div") {
		scores, scale = left.(*graph.Value), map[string]float64{"mul": factor, "div": 1 / factor}[how]
	}
	query, keys := factorsOf(source(scores))
	if query == nil {
		return false
	}
	key := like(keys, "t")
	key.Shape = slices.Clone(keys.Shape)
	slices.Reverse(key.Shape[len(key.Shape)-2:])
	a.add(before(a.node, key, "aten::transpose.int", keys, int64(-1), int64(-2)))
	a.operands = []any{query, key, value, mask, false, scale, false, true}
	return true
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
			mask = a.scoresOf(n.Input("mask"), fill, 0)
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
func factorsOf(n *graph.Node) (left, right *graph.Value) {
	if n.Op != "aten::matmul" && n.Op != "aten::bmm" || !hasRank(n.Args[0].Value, 3, 4) || !hasRank(n.Args[1].Value, 3, 4) {
		return nil, nil
	}
	left, right = n.Args[0].Value.(*graph.Value), n.Args[1].Value.(*graph.Value)
	if !slices.EqualFunc(left.Shape[:len(left.Shape)-2], right.Shape[:len(right.Shape)-2], (*sym.Expr).Equal) {
		return nil, nil
	}
	return left, right
}
