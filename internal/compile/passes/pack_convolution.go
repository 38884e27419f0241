package passes

import (
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// The ways in which our kernels convolve.
const (
	direct    = "direct"
	depthwise = "depthwise"
	winograd  = "winograd"
)

// sliding is how a window moves over an image: down, then across.
type sliding struct{ stride, padding, dilation [2]int64 }

// readExtent reads a literal pair, if it is within the kernels' bounds.
func readExtent(to *[2]int64, operand any, least int64) (ok bool) {
	const most = 1 << 14
	*to, ok = pair(operand)
	return ok && min(to[0], to[1]) >= least && max(to[0], to[1]) <= most
}

func readSliding(stride, padding, dilation any) (s sliding, ok bool) {
	ok = readExtent(&s.stride, stride, 1) && readExtent(&s.padding, padding, 0) && readExtent(&s.dilation, dilation, 1)
	return s, ok
}

// convolutionSliding returns the window of a node, if that is a convolution of a kind that the kernels take.
func convolutionSliding(n *graph.Node) (sliding, bool) {
	rank, weight := map[string]int{"aten::conv1d": 3, "aten::conv2d": 4}[n.Op], n.Input("weight")
	if rank == 0 || weight == nil || len(weight.Shape) != rank {
		return sliding{}, false
	}
	s, ok := readSliding(n.Arg("stride"), n.Arg("padding"), n.Arg("dilation"))
	if rank == 3 {
		s.stride[0], s.padding[0], s.dilation[0] = 1, 0, 1
	}
	return s, ok
}

func (s sliding) operands() []any {
	return []any{graph.Ints(s.stride[:]...), graph.Ints(s.padding[:]...), graph.Ints(s.dilation[:]...)}
}

// packConvolutions lays the weights of convolutions out for our kernels, once. Of the reduced
// precisions, only bfloat16 applies to them.
func packConvolutions(g *graph.Graph, precision tensor.Precision) {
	if precision != tensor.InBFloat16 {
		precision = tensor.AsExported
	}
	f, exposed := study(g), exposedStrides(g, nil)
	layers := map[*graph.Node][]any{} // the last arguments of opPackConvolution
	for _, n := range g.Body.Nodes {
		s, ok := convolutionSliding(n)
		if !ok || exposed[n.Outputs[0]] {
			continue
		}
		shape, ok := f.packable(n)
		if !ok {
			continue
		}
		switch groups := n.Arg("groups"); {
		case groups == int64(1) && precision == tensor.AsExported && suitsWinograd(shape, s, n.Outputs[0]):
			layers[n] = append(s.operands(), winograd, "")
		case groups == int64(1):
			layers[n] = append(s.operands(), direct, string(precision))
		case groups == shape[0] && shape[1] == 1:
			layers[n] = append(s.operands(), depthwise, "")
		}
	}

	keptTwice := f.keptTwice(g, func(n *graph.Node, v *graph.Value) bool { return layers[n] != nil && v != n.Arg("input") })
	for _, n := range g.Body.Nodes {
		if weight := n.Input("weight"); layers[n] != nil && !keptTwice(weight) {
			operands := append([]any{weight, n.Arg("bias")}, layers[n]...)
			become(n, opConvolution, n.Arg("input"), atLoad(g, packedValue(weight), opPackConvolution, operands...))
		}
	}
}

// suitsWinograd reports whether Winograd's method applies and pays. With few channels its
// transforms outweigh the products that it saves. Its weights are 16/9 the size, and a small image
// spends its time waiting for them.
func suitsWinograd(shape []int64, s sliding, out *graph.Value) bool {
	const fewestChannels, fewestPixels = 32, 100
	if len(shape) != 4 || shape[2] != 3 || shape[3] != 3 || s.stride != [2]int64{1, 1} || s.dilation != [2]int64{1, 1} {
		return false
	}
	image, fixed := graph.Fixed(out.Shape[max(len(out.Shape)-2, 0):])
	return min(shape[0], shape[1]) >= fewestChannels && (!fixed || len(image) == 2 && image[0]*image[1] >= fewestPixels)
}
