package passes

import (
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// takesAnyStrides has the operators, besides views and ours, that are known to be right however
// their arguments lie in memory. Many others are not: some refuse, and some read the wrong elements.
// Export leaves out a call of contiguous() that did nothing, so the graph does not protect them.
//
// Group norm is left out because with the channels last, it finds the variance by a formula that
// cancels badly.
var takesAnyStrides = atenSet(elementwiseNames + `
	abs reciprocal square pow log log1p log2 log10 erf sin cos floor ceil round sign rsub
	softplus prelu glu maximum minimum where eq ne lt le gt ge logical_not logical_and logical_or
	clone copy to _to_copy cat concat stack flip roll repeat pad constant_pad_nd index index_select gather
	sum mean amax amin max min argmax argmin var std var_mean linalg_vector_norm
	softmax _softmax log_softmax _log_softmax layer_norm native_layer_norm rms_norm
	batch_norm _native_batch_norm_legit_no_training
	linear matmul mm bmm addmm scaled_dot_product_attention
	conv1d conv2d conv3d convolution conv_transpose1d conv_transpose2d
	max_pool2d max_pool2d_with_indices avg_pool2d adaptive_avg_pool2d _adaptive_avg_pool2d
	upsample_nearest2d upsample_bilinear2d upsample_bicubic2d pixel_shuffle pixel_unshuffle
	zeros_like ones_like full_like new_zeros new_ones new_full sym_size sym_numel _assert_tensor_metadata`)

// restoreStrides mends what follows a node whose result has other strides than export saw. A view
// may now have to copy. The model's outputs go back to being contiguous, and so do the arguments of
// any operator that is not known to take other strides.
func restoreStrides(g *graph.Graph) {
	changed := map[*graph.Value]bool{}
	copies := map[*graph.Value]*graph.Value{}
	var nodes []*graph.Node
	contiguous := func(v *graph.Value) any {
		if !changed[v] || v.Kind != graph.Tensor {
			return v
		}
		if copies[v] == nil {
			copies[v] = like(v, "contiguous")
			nodes = append(nodes, graph.NewNode("aten::contiguous", []*graph.Value{copies[v]}, v))
		}
		return copies[v]
	}
	for _, n := range g.Body.Nodes {
		follows := false
		n.EachRead(func(v *graph.Value) { follows = follows || changed[v] })
		differs := follows && !alwaysContiguous(n) || changesStrides(n)
		for _, v := range n.Outputs {
			changed[v] = differs && (v.Kind == graph.Tensor || v.Kind == graph.List)
		}
		switch {
		case !follows:
		case n.Op == "aten::view" || n.Op == "aten::_unsafe_view":
			become(n, "aten::reshape", n.Arg("self"), n.Arg("size"))
		case n.Op == "aten::view_as":
			n.Op = "aten::reshape_as"
		case !takesAnyStrides[name(n)] && !isView(n) && !strings.HasPrefix(n.Op, "ndtorch::"):
			for i := range n.Args {
				n.Args[i].Value = graph.MapValues(n.Args[i].Value, contiguous)
			}
		}
		nodes = append(nodes, n)
	}
	g.Body.Outputs = graph.MapValues(g.Body.Outputs, contiguous).([]any)
	g.Body.Nodes = nodes
}

// changesStrides reports whether a node may lay its result out otherwise than what it replaced, even
// from the same arguments. An alias stands where a copy was left out.
func changesStrides(n *graph.Node) bool {
	switch n.Op {
	case opLinear:
		return n.Arg("residual") != nil
	case opLinears, opLinearMaxima, opEmbedding, opAttendWithin, "ndtorch::or_filled":
		return false
	case opLayerNorm:
		return n.Arg("centres") == false
	}
	return strings.HasPrefix(n.Op, "ndtorch::") || n.Op == "aten::alias"
}
