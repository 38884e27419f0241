package passes

import (
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// packConvolutions lays the weights of convolutions out for our kernels, once, at a precision.
func packConvolutions(g *graph.Graph, precision tensor.Precision) {
	f, exposed := study(g), exposedStrides(g, nil)
	inputs, packings := map[*graph.Node]*graph.Value{}, map[*graph.Node][]any{}
	depths := convolutionsBefore(g)
	for _, n := range g.Body.Nodes {
		c, ok := readConvolution(n)
		if !ok || exposed[n.Outputs[0]] {
			continue
		}
		c.Depth = depths[c.input]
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

// convolutionsBefore returns how many convolutions lie on the longest path to each value.
func convolutionsBefore(g *graph.Graph) map[*graph.Value]int {
	depths := map[*graph.Value]int{}
	for _, n := range g.Body.Nodes {
		depth := 0
		n.EachRead(func(v *graph.Value) { depth = max(depth, depths[v]) })
		if convolutionRanks[n.Op] > 0 || n.Op == opConvolution {
			depth++
		}
		for _, v := range n.Outputs {
			depths[v] = depth
		}
	}
	return depths
}
