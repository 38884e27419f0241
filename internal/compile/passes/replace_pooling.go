package passes

import "github.com/ndtorch/ndtorch/internal/compile/graph"

// replacePooling gives max pooling over channels-last images to our kernel. ATen's also finds
// where each maximum is, which takes most of its time.
func replacePooling(g *graph.Graph) {
	f, exposed := study(g), exposedStrides(g, nil)
	channelsLast := map[*graph.Value]bool{}
	for _, n := range g.Body.Nodes {
		follows := n.Op == opConvolution
		n.EachRead(func(v *graph.Value) { follows = follows || channelsLast[v] })
		for _, v := range n.Outputs {
			channelsLast[v] = follows && len(v.Shape) == 4
		}
		pools := n.Op == "aten::max_pool2d" || n.Op == "aten::max_pool2d_with_indices" && len(f.uses[n.Outputs[1]]) == 0
		if !pools || !follows || !isFloat32(n.Arg("self")) || exposed[n.Outputs[0]] {
			continue
		}
		stride := n.Arg("stride")
		if list, _ := stride.([]any); len(list) == 0 {
			stride = n.Arg("kernel_size")
		}
		var size [2]int64
		if s, ok := readSliding(stride, n.Arg("padding"), n.Arg("dilation")); ok && readExtent(&size, n.Arg("kernel_size"), 1) {
			n.Outputs = n.Outputs[:1]
			operands := append([]any{n.Arg("self"), graph.Ints(size[:]...)}, s.operands()...)
			become(n, opMaxPool, append(operands, n.Arg("ceil_mode"))...)
		}
	}
}
