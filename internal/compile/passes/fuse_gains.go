package passes

import (
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/method"
)

// fuseGains has a direct convolution scale its input's channels as it reads them, and then maybe
// shift and rectify them. That takes in the gate of a squeeze-and-excite block, and a batch norm that
// comes before its layer.
func fuseGains(g *graph.Graph) {
	f := study(g)
	for _, n := range g.Body.Nodes {
		input := n.Input("input")
		if !f.givesImages(n) || n.Op != opConvolution || f.packing(n).Arg("method") != method.Direct || n.Arg("scale") != nil {
			continue
		}
		step, rectifies := f.feeder(input), false
		if step != nil && step.Op == "aten::relu" {
			step, rectifies = f.feeder(step.Input("self")), true
		}
		x, shift := f.byChannel(step, "add", 1)
		if x != nil && f.constant(shift) {
			step = f.feeder(x)
		} else {
			shift = nil
		}
		x, gain := f.byChannel(step, "mul", 0, 1)
		if !alike(x, input) {
			continue
		}
		if shift != nil {
			setArg(n, "shift", flat(g, shift))
		}
		setArg(n, "input", x)
		setArg(n, "gain", gain)
		setArg(n, "rectifies", rectifies)
	}
}

// byChannel returns the operands of an addition or a product, if the second varies only along some
// axes of the first, and neither is written.
func (f *facts) byChannel(n *graph.Node, how string, axes ...int) (x, other *graph.Value) {
	if n == nil || name(n) != "aten::"+how || f.touchesWritten(n) {
		return nil, nil
	}
	if does, _, _ := arithmetic(n); does != how || n.Input("other") == nil {
		return nil, nil
	}
	if x, other = n.Input("self"), n.Input("other"); !alike(x, n.Outputs[0]) {
		x, other = other, x
	}
	if !alike(x, n.Outputs[0]) || !isPerChannel(other, x, axes...) {
		return nil, nil
	}
	return x, other
}
