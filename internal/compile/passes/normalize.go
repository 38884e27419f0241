package passes

import (
	"fmt"
	"slices"
	"strings"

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
			asConvolution(n)
		case "aten::max_pool2d_with_indices", "aten::native_layer_norm", "aten::native_group_norm":
			if f.onlyFirstIsUsed(n) {
				asFirstResult(n)
			}
		case "aten::_native_batch_norm_legit_no_training":
			if f.onlyFirstIsUsed(n) {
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

func asConvolution(n *graph.Node) {
	w := n.Input("weight")
	if w == nil || len(w.Shape) < 3 || len(w.Shape) > 5 {
		return
	}
	operands := []any{n.Arg("input"), w, n.Arg("bias"), n.Arg("stride"), n.Arg("padding")}
	if n.Arg("transposed") == false {
		become(n, fmt.Sprintf("aten::conv%dd", len(w.Shape)-2), append(operands, n.Arg("dilation"), n.Arg("groups"))...)
	} else if op := map[int]string{3: "aten::conv_transpose1d", 4: "aten::conv_transpose2d.input"}[len(w.Shape)]; op != "" && n.Arg("transposed") == true {
		become(n, op, append(operands, n.Arg("output_padding"), n.Arg("groups"), n.Arg("dilation"))...)
	}
}

func (f *facts) onlyFirstIsUsed(n *graph.Node) bool {
	return !slices.ContainsFunc(n.Outputs[1:], func(v *graph.Value) bool { return len(f.uses[v]) > 0 })
}

// asFirstResult calls the twin of an operator that gives only its first result.
func asFirstResult(n *graph.Node) {
	n.Outputs = n.Outputs[:1]
	if n.Op == "aten::native_group_norm" {
		become(n, "aten::group_norm", n.Arg("input"), n.Arg("group"), n.Arg("weight"), n.Arg("bias"), n.Arg("eps"))
	} else {
		n.Op = strings.NewReplacer("native_", "", "_with_indices", "").Replace(n.Op)
	}
}
