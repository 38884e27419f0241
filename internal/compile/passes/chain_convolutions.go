package passes

import (
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/method"
)

// chainConvolutions runs a depthwise convolution as one operator with the layers on either side of it.
// The large images between them are then made a few lines at a time, and never leave the cache.
func chainConvolutions(g *graph.Graph) {
	const mostLinks = 3 // Each one makes the bands that fit the cache shorter.
	f := study(g)
	layers := map[*graph.Node][]*graph.Node{} // the nodes that packed each link
	for _, n := range g.Body.Nodes {
		if n.Op == opConvolution && f.givesImages(n) && len(n.Outputs[0].Shape) == 4 && !f.touchesWritten(n) {
			layers[n] = []*graph.Node{f.packing(n)}
		}
	}
	joined := map[*graph.Node]bool{}
	for _, n := range g.Body.Nodes {
		if layers[n] == nil {
			continue
		}
		between := n.Input("input")
		first := f.feeder(between)
		links := layers[first]
		if links == nil || len(links) == mostLinks || !f.onlyFeeds(first, n) ||
			!method.Chains(methodOf(links[len(links)-1]), methodOf(layers[n][0]), imageFloats(between)) {
			continue
		}
		packed := atLoad(g, packedValue(n.Input("weights")), opPackChain, first.Arg("weights"), n.Arg("weights"),
			first.Arg("activation"), first.Arg("low"), first.Arg("high"), n.Arg("scale"), n.Arg("zero"), first.Arg("step"))
		setArg(n, "weights", packed)
		for _, arg := range []string{"input", "scale", "zero", "gain", "shift", "rectifies"} {
			setArg(n, arg, first.Arg(arg))
		}
		layers[n], joined[first] = append(links, layers[n]...), true
	}
	remove(g, func(n *graph.Node) bool { return joined[n] })
}

// onlyFeeds reports whether all that happens between two convolutions is known at load.
func (f *facts) onlyFeeds(first, next *graph.Node) bool {
	return first.Arg("residual") == nil && !isPlaced(first) && next.Arg("gain") == nil && f.constant(next.Arg("scale"), next.Arg("zero"))
}

func methodOf(packing *graph.Node) string {
	how, _ := packing.Arg("method").(string)
	return how
}

// imageFloats returns the size of one image of a batch, or 0 if that is not known at load.
func imageFloats(v *graph.Value) int64 {
	return channelCount(v, 1) * channelCount(v, 2) * channelCount(v, 3)
}
