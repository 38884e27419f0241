package passes

import (
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// elementwiseNames are the operators whose in-place twins compute the same, with the same arguments.
const elementwiseNames = `add sub mul div neg exp sqrt rsqrt masked_fill clamp clamp_min clamp_max
	relu relu6 leaky_relu elu gelu silu mish sigmoid tanh hardtanh hardsigmoid hardswish`

var (
	elementwise = atenSet(elementwiseNames)

	// allocates has the operators that always return new, dense memory. A schema cannot prove that.
	allocates = atenSet(elementwiseNames + ` pow clone cat linear matmul mm bmm addmm embedding softmax
		conv1d conv2d conv3d convolution conv_transpose1d conv_transpose2d
		batch_norm _native_batch_norm_legit_no_training layer_norm group_norm max_pool2d avg_pool2d`)
)

// consumes reports whether an elementwise node and its in-place twin would do the same.
func (f *facts) consumes(n *graph.Node) bool {
	self := n.Input("self")
	if len(n.Outputs) != 1 || !alike(self, n.Outputs[0]) {
		return false
	}
	if strings.HasPrefix(n.Op, "aten::masked_fill") && !exportedContiguous(self) {
		return false // The pure twin alone makes its result contiguous.
	}
	for _, arg := range n.Args[1:] {
		// With mixed dtypes, the twins may compute in different ones.
		if v, ok := arg.Value.(*graph.Value); ok && arg.Name != "mask" && (v.Shape == nil || v.DType != self.DType) {
			return false
		}
	}
	return f.mayOverwrite(n, self)
}

// mayOverwrite reports whether no other node could tell if n wrote over its argument v.
func (f *facts) mayOverwrite(n *graph.Node, v *graph.Value) bool {
	source := f.producers[v]
	if _, outermost := f.position[source]; !outermost {
		return false
	}
	if isView(source) || isPlaced(source) || !allocates[name(source)] && !strings.HasPrefix(source.Op, "ndtorch::") {
		return false
	}
	for _, user := range slices.Backward(f.uses[v]) {
		at, outermost := f.position[user]
		if user != n && (!outermost || at > f.position[n] || !known(user) || isView(user)) {
			return false
		}
	}
	return true
}
