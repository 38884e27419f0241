package passes

import (
	"fmt"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
)

// normalize gives each kind of layer the one spelling that later passes look for. The others come
// from run_decompositions(), and from models that multiply by their weights themselves.
func normalize(g *graph.Graph) {
	f := study(g)
	for _, n := range g.Body.Nodes {
		switch n.Op {
		case "aten::mm", "aten::matmul":
			asLinear(g, f, n, n.Args[0].Value, n.Args[1].Value, nil)
		case "aten::addmm":
			alpha, _ := number(n.Arg("alpha"))
			beta, _ := number(n.Arg("beta"))
			if bias := n.Input("self"); alpha == 1 && beta == 1 && bias != nil && len(bias.Shape) == 1 {
				asLinear(g, f, n, n.Arg("mat1"), n.Arg("mat2"), bias)
			}
		case "aten::convolution":
			if n.Arg("transposed") == false {
				asConvolution(n, n.Arg("padding"))
			}
		case "aten::conv1d.padding", "aten::conv2d.padding":
			if padding := namedPadding(n); padding != nil {
				asConvolution(n, padding)
			}
		case "aten::_native_batch_norm_legit_no_training":
			if len(f.uses[n.Outputs[1]])+len(f.uses[n.Outputs[2]]) == 0 {
				n.Outputs = n.Outputs[:1]
				become(n, "aten::batch_norm", n.Arg("input"), n.Arg("weight"), n.Arg("bias"),
					n.Arg("running_mean"), n.Arg("running_var"), false, n.Arg("momentum"), n.Arg("eps"), false)
			}
		}
	}
}

func asLinear(g *graph.Graph, f *facts, n *graph.Node, input, matrix, bias any) {
	w, _ := matrix.(*graph.Value)
	if !isFloat32(w) || len(w.Shape) != 2 || !f.constant(w, bias) {
		return
	}
	transposed := like(w, "t")
	transposed.Shape = []*sym.Expr{w.Shape[1], w.Shape[0]}
	become(n, "aten::linear", input, atLoad(g, transposed, "aten::t", w), bias)
}

func asConvolution(n *graph.Node, padding any) {
	if w := n.Input("weight"); w != nil && len(w.Shape) >= 3 && len(w.Shape) <= 5 {
		become(n, fmt.Sprintf("aten::conv%dd", len(w.Shape)-2),
			n.Arg("input"), w, n.Arg("bias"), n.Arg("stride"), padding, n.Arg("dilation"), n.Arg("groups"))
	}
}

// namedPadding returns "valid" or "same" as numbers, or nil if the two sides would differ.
func namedPadding(n *graph.Node) []any {
	w := n.Input("weight")
	dilation, ok := pair(n.Arg("dilation"))
	if w == nil || !ok || len(w.Shape) < 3 || len(w.Shape) > 4 {
		return nil
	}
	var padding []any
	for axis, extent := range w.Shape[2:] {
		size, fixed := extent.Fixed()
		total := dilation[axis] * (size - 1)
		if n.Arg("padding") == "valid" {
			total = 0
		} else if !fixed || total%2 != 0 {
			return nil
		}
		padding = append(padding, total/2)
	}
	return padding
}
