package exported

import (
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// The operators of PT2E quantisation exist only in Python. Each is written out here in ATen's, with
// the same roundings in the same order, since a value that rounds the other way is a whole step off.

// quantized returns the function that spells an operator out, or nil. That gives the node's results.
func quantized(op string) func(spelling) []*graph.Value {
	name, _, _ := strings.Cut(op, ".")
	switch name {
	case "quantized_decomposed::quantize_per_tensor":
		return func(s spelling) []*graph.Value { return s.quantize(s.whole("scale"), s.whole("zero_point")) }
	case "quantized_decomposed::quantize_per_channel":
		return func(s spelling) []*graph.Value { return s.quantize(s.along("scales"), s.along("zero_points")) }
	case "quantized_decomposed::dequantize_per_tensor":
		return func(s spelling) []*graph.Value { return s.dequantize(s.whole("scale"), s.whole("zero_point")) }
	case "quantized_decomposed::dequantize_per_channel":
		return func(s spelling) []*graph.Value { return s.dequantize(s.along("scales"), s.along("zero_points")) }
	case "quantized_decomposed::choose_qparams":
		return func(s spelling) []*graph.Value { return s.chooseScale(false) }
	case "quantized_decomposed::choose_qparams_symmetric":
		return func(s spelling) []*graph.Value { return s.chooseScale(true) }
	case "quantized_decomposed::convert_element_type":
		return func(s spelling) []*graph.Value { return []*graph.Value{s.do("to.dtype", s.input, s.node.Arg("dtype"))} }
	}
	return nil
}

// A spelling appends the nodes that do the work of one.
type spelling struct {
	scope *scope
	node  *graph.Node
	input *graph.Value
}

func (s *scope) spell(n *graph.Node, how func(spelling) []*graph.Value, outputs []union) error {
	input := n.Input("input")
	if input == nil || input.Shape == nil {
		return errMalformed
	}
	results := how(spelling{s, n, input})
	if len(results) != len(outputs) {
		return errMalformed
	}
	for i, v := range results {
		if err := s.describe(v, outputs[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s spelling) do(op string, operands ...any) *graph.Value {
	return s.scope.call(s.node, "aten::"+op, operands...)
}

// each is do for an operator on each element of a float32 x. The passes need to know its result's type.
func (s spelling) each(op string, x *graph.Value, operands ...any) *graph.Value {
	v := s.do(op, append([]any{x}, operands...)...)
	plain := x.DType == tensor.Float32
	for _, operand := range operands {
		_, isValue := operand.(*graph.Value)
		plain = plain && !isValue
	}
	if plain {
		v.DType, v.Shape = x.DType, x.Shape
	}
	return v
}

func (s spelling) inputAs(dtype tensor.DType) *graph.Value {
	v := s.do("to.dtype", s.input, dtype)
	v.DType, v.Shape = dtype, s.input.Shape
	return v
}

// whole returns an argument that is one number. As a tensor it loses its dimensions, and so its say in a result's type.
func (s spelling) whole(name string) any {
	if v := s.node.Input(name); v != nil && v.Kind == graph.Tensor {
		number := s.do("reshape", v, []any{})
		number.DType, number.Shape = v.DType, sym.Ints()
		return number
	}
	return s.node.Arg(name)
}

// along returns an argument that has a number for each channel, shaped to match the input.
func (s spelling) along(name string) any {
	v := s.node.Input(name)
	axis, _ := s.node.Arg("axis").(int64)
	if v == nil {
		return int64(0)
	}
	rank := int64(len(s.input.Shape))
	shape := make([]int64, rank)
	for dim := range rank {
		if shape[dim] = 1; dim == axis || dim == axis+rank {
			shape[dim] = -1
		}
	}
	shaped := s.do("reshape", v, graph.Ints(shape...))
	if at := slices.Index(shape, -1); at >= 0 && len(v.Shape) == 1 {
		shaped.DType, shaped.Shape = v.DType, slices.Repeat(sym.Ints(1), int(rank))
		shaped.Shape[at] = v.Shape[0]
	}
	return shaped
}

func (s spelling) quantize(scale, zero any) []*graph.Value {
	x := s.input
	if x.DType != tensor.Float32 {
		x = s.inputAs(tensor.Float32)
	}
	if number, ok := scale.(float64); ok {
		scale = 1 / number
	} else {
		scale = s.do("reciprocal", scale)
	}
	clamp := "clamp"
	if bound := s.node.Input("quant_min"); bound != nil && bound.Kind == graph.Tensor {
		clamp = "clamp.Tensor"
	}
	steps := s.each("add.Tensor", s.each("round", s.each("mul.Tensor", x, scale)), zero)
	return []*graph.Value{s.do("to.dtype", s.each(clamp, steps, s.whole("quant_min"), s.whole("quant_max")), s.node.Arg("dtype"))}
}

func (s spelling) dequantize(scale, zero any) []*graph.Value {
	dtype, given := s.node.Arg("out_dtype").(tensor.DType)
	if !given {
		dtype = tensor.Float32
	}
	steps := s.input
	if s.node.Arg("axis") == nil {
		steps = s.inputAs(dtype)
	}
	v := s.each("mul.Tensor", s.each("sub.Tensor", steps, zero), scale)
	if v.DType != dtype {
		v = s.do("to.dtype", v, dtype)
	}
	return []*graph.Value{v}
}

// chooseScale gives the scale and the zero point that cover the input's range, and 0.
func (s spelling) chooseScale(symmetric bool) []*graph.Value {
	least, _ := s.node.Arg("quant_min").(int64)
	most, _ := s.node.Arg("quant_max").(int64)
	low, high := s.do("clamp_max", s.do("min", s.input), 0.0), s.do("clamp_min", s.do("max", s.input), 0.0)
	span, steps := s.do("sub.Tensor", high, low), float64(most-least)
	if symmetric {
		span, steps = s.do("maximum", s.do("neg", low), high), steps/2
	}
	scale := s.do("clamp_min", s.do("reshape", s.do("div.Tensor", span, steps), graph.Ints(1)), s.node.Arg("eps"))
	var zero *graph.Value
	switch {
	case !symmetric:
		zero = s.do("clamp", s.do("rsub.Scalar", s.do("round", s.do("div.Tensor", low, scale)), least), least, most)
	case s.node.Arg("dtype") == tensor.Uint8:
		zero = s.do("full_like", scale, int64(128))
	default:
		zero = s.do("zeros_like", scale)
	}
	return []*graph.Value{s.do("to.dtype", scale, tensor.Float64), s.do("to.dtype", zero, tensor.Int64)}
}
