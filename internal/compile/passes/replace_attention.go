package passes

import (
	"math"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// replaceAttention gives attention to our kernel. A boolean mask is turned into scores by a node
// of its own, which mergeDuplicates then shares among the layers.
func replaceAttention(g *graph.Graph) {
	exposed := exposedStrides(g, nil)
	expand(g, func(n *graph.Node) []*graph.Node {
		nodes := []*graph.Node{n}
		if n.Op != "aten::scaled_dot_product_attention" || n.Arg("dropout_p") != 0.0 || n.Arg("enable_gqa") == true || exposed[n.Outputs[0]] {
			return nodes
		}
		for _, name := range []string{"query", "key", "value"} {
			if v := n.Input(name); !isFloat32(v) || len(v.Shape) != 4 {
				return nodes
			}
		}
		mask := n.Arg("attn_mask")
		if v := n.Input("attn_mask"); v != nil && v.Shape != nil && v.DType == tensor.Bool {
			scores := like(v, "scores")
			scores.DType, mask = tensor.Float32, scores
			nodes = []*graph.Node{graph.NewNode("aten::where.Scalar", []*graph.Value{scores}, v, 0.0, math.Inf(-1)), n}
		} else if mask != nil && !isFloat32(mask) {
			return nodes
		}
		become(n, opAttention, n.Arg("query"), n.Arg("key"), n.Arg("value"), mask, n.Arg("is_causal"), n.Arg("scale"))
		return nodes
	})
}
