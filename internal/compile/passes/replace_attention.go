package passes

import (
	"math"
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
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
	fills    bool // A mask takes the place of some scores, which may not be finite.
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
