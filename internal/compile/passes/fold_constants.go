package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// negligibleBytes is how much memory a rewrite may add for one tensor without our asking whether
// it pays.
const negligibleBytes = 256 << 10

// foldConstants moves the nodes that depend on no input to load time, unless keeping their results
// would take much more memory.
func foldConstants(g *graph.Graph) {
	f := study(g)
	remove(g, func(n *graph.Node) bool {
		constant := true
		n.EachRead(func(v *graph.Value) { constant = constant && f.constant(v) })
		if !constant || !pure(n) || f.touchesWritten(n) || grows(n, f) {
			return false
		}
		g.Init = append(g.Init, n)
		f.markLoaded(n)
		return true
	})
}

// alwaysViews has the operators that never copy, unlike reshape or to.
var alwaysViews = atenSet(`view t transpose permute expand slice select narrow squeeze unsqueeze
	split split_with_sizes chunk unbind detach alias`)

// grows reports whether a node's outputs outweigh the arguments that folding it would free.
func grows(n *graph.Node, f *facts) bool {
	if alwaysViews[name(n)] || n.Op == graph.OpUnpack || f.widensWeights(n) {
		return false
	}
	var made, freed float64
	for _, v := range n.Outputs {
		size, fixed := byteSize(v)
		if !fixed && (v.Kind == graph.Tensor || v.Kind == graph.List || v.Kind == graph.Opaque) {
			return true
		}
		made += size
	}
	n.EachRead(func(v *graph.Value) { freed += f.freedWith(v) })
	return made > freed+negligibleBytes
}

// widensWeights reports whether a node turns 16-bit weights into float32 for a layer. That is packed
// in float32 or less, and so need not be converted on each call.
func (f *facts) widensWeights(n *graph.Node) bool {
	from := n.Input("self")
	if name(n) != "aten::to" && n.Op != "aten::_to_copy" || !isFloat32(n.Outputs[0]) || !isHalf(from) {
		return false
	}
	return f.freedWith(from) > 0 && !slices.ContainsFunc(f.uses[n.Outputs[0]], func(user *graph.Node) bool {
		return user == nil || user.Op != "aten::linear" && convolutionRanks[user.Op] == 0
	})
}

// freedWith returns the bytes that would be freed if one use of a constant went away.
func (f *facts) freedWith(v *graph.Value) float64 {
	size, fixed := byteSize(v)
	if !fixed || len(f.uses[v]) != 1 {
		return 0
	}
	if v.Weight != nil {
		return min(size, float64(v.Weight.Storage.Size))
	}
	if n := f.producers[v]; isView(n) {
		base, ok := n.Args[0].Value.(*graph.Value)
		if !ok {
			return 0
		} else if base.DType == v.DType {
			return min(size, f.freedWith(base))
		}
	}
	return size
}
