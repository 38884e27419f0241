package passes

import (
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// packConvolutions lays the weights of convolutions out for our kernels, once, at a precision.
func packConvolutions(g *graph.Graph, precision tensor.Precision) {
	f, exposed := study(g), exposedStrides(g, nil)
	inputs, packings := map[*graph.Node]*graph.Value{}, map[*graph.Node][]any{}
	for _, n := range g.Body.Nodes {
		c, ok := readConvolution(n)
		if !ok || exposed[n.Outputs[0]] {
			continue
		}
		how, own := c.Choose(precision)
		if shape, ok := f.packable(n); ok && f.packableBias(n) && how != "" {
			f.absorbPad(&c, len(shape)-2)
			inputs[n], packings[n] = c.input, c.packing(n.Arg("weight"), n.Arg("bias"), how, string(own), nil)
		}
	}

	keptTwice := f.keptTwice(g, func(n *graph.Node, v *graph.Value) bool { return packings[n] != nil && v != n.Arg("input") })
	for _, n := range g.Body.Nodes {
		if weight := n.Input("weight"); packings[n] != nil && !keptTwice(weight) {
			become(n, opConvolution, inputs[n], atLoad(g, packedValue(weight), opPackConvolution, packings[n]...))
		}
	}
}
