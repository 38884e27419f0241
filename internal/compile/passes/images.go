package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// keepsLayout has the operators that give a result in the layout of their arguments, or can.
var keepsLayout = atenSet(elementwiseNames + `
	round cat concat slice narrow split split_with_sizes chunk alias contiguous clone pad constant_pad_nd
	batch_norm group_norm instance_norm prelu mean adaptive_avg_pool2d _adaptive_avg_pool2d
	max_pool1d max_pool2d max_pool2d_with_indices avg_pool1d avg_pool2d upsample_nearest2d upsample_bilinear2d`)

// layouts says which tensors are best kept with their channels last. It guides speed alone: each of
// our operators takes any layout.
type layouts struct {
	given  map[*graph.Value]bool // They come from a convolution.
	wanted map[*graph.Value]bool // They go to one.
}

func findLayouts(g *graph.Graph) layouts {
	l := layouts{map[*graph.Value]bool{}, map[*graph.Value]bool{}}
	keeps := func(n *graph.Node) bool {
		return keepsLayout[name(n)] || n.Op == graph.OpUnpack || n.Op == opFormula || n.Op == opCat || makesImages(n)
	}
	for _, n := range g.Body.Nodes {
		given := makesImages(n)
		n.EachRead(func(v *graph.Value) { given = given || l.given[v] && keeps(n) })
		for _, v := range n.Outputs {
			l.given[v] = given
		}
	}
	for _, n := range slices.Backward(g.Body.Nodes) {
		if makesImages(n) || keeps(n) && slices.ContainsFunc(n.Outputs, func(v *graph.Value) bool { return l.wanted[v] }) {
			n.EachRead(func(v *graph.Value) { l.wanted[v] = true })
		}
	}
	return l
}

// among reports whether a node lies among convolutions, so that it too should work on images.
func (l layouts) among(n *graph.Node) bool { return l.given[n.Outputs[0]] || l.wanted[n.Outputs[0]] }

// makesImages reports whether a node always gives its result with the channels last.
func makesImages(n *graph.Node) bool {
	ours := n.Op == opResize || n.Op == opCat || n.Op == opReshape
	return n.Op == opConvolution || n.Op == opPool || n.Op == opGroupNorm || ours && n.Arg("channels_last") == true
}

// givesImages is like makesImages, but also requires a batch, so that the channels are dimension 1.
func (f *facts) givesImages(n *graph.Node) bool {
	switch {
	case !makesImages(n):
		return false
	case n.Op == opConvolution:
		packing := f.packing(n)
		return packing != nil && len(n.Outputs[0].Shape) == len(packing.Input("weight").Shape)
	}
	return n.Op != opPool || len(n.Outputs[0].Shape) == 4
}
