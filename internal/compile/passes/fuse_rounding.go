package passes

import (
	"math"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// fuseRounding has a convolution round its result to the steps that a quantised program gives it:
// clamp(round(result / step), least, most) * step.
func fuseRounding(g *graph.Graph) {
	f := study(g)
	gone := map[*graph.Node]bool{}
	for _, n := range g.Body.Nodes {
		step, clamp := f.scaled(n)
		kind, least, most := activation(clamp)
		if kind != "clamp" || least != math.Trunc(least) || most != math.Trunc(most) || max(-least, most) > math.MaxUint16 {
			continue
		}
		round := f.soleOrigin(clamp.Input("self"))
		product := f.soleOrigin(round.Input("self"))
		inverse, layer := f.scaled(product)
		if round.Op != "aten::round" || layer.Op != opConvolution || inverse != 1/step || layer.Arg("activation") == "leaky_relu" || layer.Arg("step") != 0.0 {
			continue
		}
		low, high := float64(float32(least)*step), float64(float32(most)*step)
		if layer.Arg("activation") == "clamp" {
			within := func(bound any) float64 { return min(max(bound.(float64), low), high) }
			low, high = within(layer.Arg("low")), within(layer.Arg("high"))
		}
		setArg(layer, "low", low)
		setArg(layer, "high", high)
		setArg(layer, "step", float64(step))
		layer.Outputs = n.Outputs
		gone[product], gone[round], gone[clamp], gone[n] = true, true, true, true
	}
	remove(g, func(n *graph.Node) bool { return gone[n] })
}

// scaled returns the scale that a node multiplies by, and the node whose result only it reads. If it
// is no such product, that node is empty.
func (f *facts) scaled(n *graph.Node) (float32, *graph.Node) {
	factor, literal := n.Arg("other").(float64)
	if n.Op != "aten::mul.Tensor" || !literal || !f.isScale(factor) || f.touchesWritten(n) {
		return 0, &graph.Node{}
	}
	return float32(factor), f.soleOrigin(n.Input("self"))
}

// soleOrigin is like origin, for a value that has only one use.
func (f *facts) soleOrigin(v *graph.Value) *graph.Node {
	if len(f.uses[v]) != 1 {
		return &graph.Node{}
	}
	return f.origin(v)
}
