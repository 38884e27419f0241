package passes

import (
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/method"
)

// mostExtent is the kernels' bound on a window's size, stride, padding and dilation.
const mostExtent = 1 << 14

// sliding is how a window moves over an image: down, then across.
type sliding struct{ stride, padding, dilation [2]int64 }

// readExtent reads a literal pair, if it is within the kernels' bounds.
func readExtent(to *[2]int64, operand any, least int64) (ok bool) {
	*to, ok = pair(operand)
	return ok && min(to[0], to[1]) >= least && max(to[0], to[1]) <= mostExtent
}

func readSliding(stride, padding, dilation any) (s sliding, ok bool) {
	ok = readExtent(&s.stride, stride, 1) && readExtent(&s.padding, padding, 0) && readExtent(&s.dilation, dilation, 1)
	return s, ok
}

// inOneLine returns a window of one dimension as one over images that have a single line.
func (s sliding) inOneLine() sliding {
	s.stride[0], s.padding[0], s.dilation[0] = 1, 0, 1
	return s
}

func (s sliding) operands() []any {
	return []any{graph.Ints(s.stride[:]...), graph.Ints(s.padding[:]...), graph.Ints(s.dilation[:]...)}
}

// convolutionRanks has the convolutions that the kernels know, and the rank of their weights.
var convolutionRanks = map[string]int{
	"aten::conv1d": 3, "aten::conv1d.padding": 3, "aten::conv_transpose1d": 3,
	"aten::conv2d": 4, "aten::conv2d.padding": 4, "aten::conv_transpose2d.input": 4,
}

// convolution is a node as the kernels take it.
type convolution struct {
	method.Convolution
	input   *graph.Value
	padding [2]int64 // before the first pixel
	surplus [2]int64 // how much more there is after the last; if it is transposed, how much more output
}

// readConvolution describes a node, if that is a convolution with literal settings.
func readConvolution(n *graph.Node) (c convolution, ok bool) {
	rank, padding := convolutionRanks[n.Op], n.Arg("padding")
	if rank == 0 || n.Input("weight") == nil || !isFloat32(n.Arg("input")) || !hasRank(n.Outputs[0], rank-1, rank) {
		return c, false
	}
	shape, fixed := n.Input("weight").FixedShape()
	named, isNamed := padding.(string)
	if isNamed {
		padding = graph.Ints(0)
	}
	s, ok := readSliding(n.Arg("stride"), padding, n.Arg("dilation"))
	groups, _ := n.Arg("groups").(int64)
	if !ok || !fixed || len(shape) != rank || groups < 1 {
		return c, false
	}
	transposed := strings.Contains(n.Op, "transpose")
	if transposed && !readExtent(&c.surplus, n.Arg("output_padding"), 0) {
		return c, false
	}
	if rank == 3 {
		s, c.surplus[0], shape = s.inOneLine(), 0, slices.Insert(shape, 2, 1)
	}
	c.input, c.padding = n.Input("input"), s.padding
	c.Convolution = method.Convolution{Weights: [4]int64(shape), Stride: s.stride, Dilation: s.dilation, Groups: groups, Transposed: transposed}
	if out := n.Outputs[0]; rank == 4 {
		c.Image = [2]int64{channelCount(out, len(out.Shape)-2), channelCount(out, len(out.Shape)-1)}
		if len(out.Shape) == 4 {
			c.Batch = channelCount(out, 0)
		}
	}
	for axis := 0; named == "same" && axis < 2; axis++ {
		total := s.dilation[axis] * (shape[2+axis] - 1)
		c.padding[axis], c.surplus[axis] = total/2, total%2
	}
	return c, max(c.padding[0], c.padding[1]) <= mostExtent
}

// absorbPad has a convolution pad its input itself, if a node before it pads that with zeros.
func (f *facts) absorbPad(c *convolution, axes int) {
	n := f.producers[c.input]
	if n == nil || n.Op != "aten::constant_pad_nd" && (n.Op != "aten::pad" || n.Arg("mode") != "constant") || f.touchesWritten(n) || c.Transposed {
		return
	}
	pads, _ := n.Arg("pad").([]any)
	if value, literal := number(n.Arg("value")); value != 0 || !literal && n.Arg("value") != nil || len(pads)%2 != 0 {
		return
	}
	padded := *c
	for i := 0; i < len(pads)/2; i++ { // from the last dimension back
		var sides [2]int64
		if !readExtent(&sides, pads[2*i:2*i+2], 0) || i >= axes && sides != [2]int64{} {
			return
		} else if i < axes {
			padded.padding[1-i] += sides[0]
			padded.surplus[1-i] += sides[1] - sides[0]
		}
	}
	if padded.input = n.Input("self"); len(pads) > 0 && isFloat32(padded.input) && max(padded.padding[0], padded.padding[1]) <= mostExtent {
		*c = padded
	}
}

// packing returns the operands of opPackConvolution.
func (c *convolution) packing(weight, bias any, how string, format, scales any) []any {
	window := sliding{c.Stride, c.padding, c.Dilation}.operands()
	return slices.Concat([]any{weight, bias}, window, []any{how, format, scales, c.Groups, graph.Ints(c.surplus[:]...)})
}
