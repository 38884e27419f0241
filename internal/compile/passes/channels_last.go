package passes

import (
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
)

// channelsLast frees convolutions to give their results with the channels last, as our kernels do.
// Where something depends on a result's strides, it puts a copy in between, so that the layers
// before that point need not keep theirs.
func channelsLast(g *graph.Graph) {
	copied := map[*graph.Node]bool{}
	exposedStrides(g, func(n *graph.Node) bool {
		copied[n] = convolutionRanks[n.Op] > 0 && isFloat32(n.Outputs[0]) && exportedContiguous(n.Outputs[0])
		return copied[n]
	})
	expand(g, func(n *graph.Node) []*graph.Node {
		if !copied[n] {
			return []*graph.Node{n}
		}
		out, free := n.Outputs, like(n.Outputs[0], "channels_last")
		n.Outputs = []*graph.Value{free}
		return []*graph.Node{n, graph.NewNode("aten::clone", out, free, graph.Contiguous)}
	})
}

// exportedContiguous reports whether export saw a tensor as contiguous. Strides are products of
// sizes, so it tries them with a different number for each symbol.
func exportedContiguous(v *graph.Value) bool {
	if v.Shape == nil || len(v.Strides) != len(v.Shape) {
		return false
	}
	samples := map[string]*sym.Expr{}
	sample := func(name string) *sym.Expr {
		if samples[name] == nil {
			samples[name] = sym.Int(int64(1009 + 101*len(samples)))
		}
		return samples[name]
	}
	expected := 1.0
	for i := len(v.Shape) - 1; i >= 0; i-- {
		if v.Shape[i] == nil || v.Strides[i] == nil || v.Strides[i].Substitute(sample).Eval(nil) != expected {
			return false
		}
		expected *= v.Shape[i].Substitute(sample).Eval(nil)
	}
	return true
}
