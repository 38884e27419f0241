package passes

import (
	"math"
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/method"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// packQuantized gives the int8 kernels the layers whose input and weights the graph itself makes from
// 8-bit integers, as one quantised with PT2E does. They multiply those same integers, so nothing is lost.
func packQuantized(g *graph.Graph) {
	if native.TakesFullUint8() {
		packLevels(g)
	}
	dequantizeAtLoad(g)
}

// dequantizeAtLoad makes the float32 weights of the convolutions that are left once, so that they can be packed.
func dequantizeAtLoad(g *graph.Graph) {
	f := study(g)
	moved := map[*graph.Node]bool{}
	var move func(v *graph.Value)
	move = func(v *graph.Value) {
		if n := f.producers[v]; !f.constant(v) && !moved[n] {
			moved[n] = true
			n.EachRead(move)
			g.Init = append(g.Init, n)
		}
	}
	for _, n := range g.Body.Nodes {
		if _, convolves := readConvolution(n); !convolves {
			continue
		}
		if w := f.dequantized(n.Input("weight")); w != nil && f.constant(w.levels, w.zero, w.scale) && !f.Written(n.Input("weight")) {
			move(n.Input("weight"))
		}
	}
	remove(g, func(n *graph.Node) bool { return moved[n] })
}

func packLevels(g *graph.Graph) {
	f, exposed := study(g), exposedStrides(g, nil)
	expand(g, func(n *graph.Node) []*graph.Node {
		c, convolves := readConvolution(n)
		convolves = convolves && c.TakesLevels() && !exposed[n.Outputs[0]]
		if !convolves && (n.Op != "aten::linear" || len(n.Input("weight").Shape) != 2) {
			return []*graph.Node{n}
		}
		x, w := f.dequantized(n.Input("input")), f.dequantized(n.Input("weight"))
		if !f.suitsInput(x, convolves) || !f.suitsWeights(w) || !f.packableBias(n) || f.touchesWritten(n) {
			return []*graph.Node{n}
		}

		format, scales := string(tensor.Int8Weights), asTensor(g, w.scale)
		op, packer, operands := opLinear, opPackLinear, []any{w.levels, n.Arg("bias"), format, scales}
		if convolves {
			op, packer, operands = opConvolution, opPackConvolution, c.packing(w.levels, n.Arg("bias"), method.Direct, format, scales)
		}
		packed := atLoad(g, packedValue(w.levels), packer, operands...)
		var nodes []*graph.Node
		zero := x.zero
		if number, literal := zero.(int64); literal {
			zero = number + x.offset()
		} else if x.offset() != 0 {
			shifted := &graph.Value{Name: n.Name + "_zero"}
			nodes, zero = append(nodes, graph.NewNode("aten::add.Scalar", []*graph.Value{shifted}, zero, float64(x.offset()))), shifted
		}
		become(n, op, n.Arg("input"), packed, nil, "", 0.0, 0.0, asTensor(g, x.scale), asTensor(g, zero))
		return append(nodes, n)
	})
}

// steps describes a float32 tensor as (levels - zero) * scale.
type steps struct {
	levels      *graph.Value
	zero, scale any
	widened     bool // The levels become float32 first, so the subtraction cannot wrap.
}

// offset is what makes the lowest level 0, as the kernels have it.
func (s *steps) offset() int64 {
	if s.levels.DType == tensor.Int8 {
		return -math.MinInt8
	}
	return 0
}

// dequantized returns how the graph makes v from integers, or nil.
func (f *facts) dequantized(v *graph.Value) *steps {
	unconverted := func(v *graph.Value) *graph.Value {
		if n := f.producers[v]; n != nil && n.Op == "aten::to.dtype" && n.Arg("dtype") == tensor.Float32 {
			return n.Input("self")
		}
		return v
	}
	product := f.producers[unconverted(v)]
	if !isFloat32(v) || product == nil || product.Op != "aten::mul.Tensor" || f.touchesWritten(product) {
		return nil
	}
	difference := f.producers[product.Input("self")]
	if difference == nil || difference.Op != "aten::sub.Tensor" || difference.Arg("alpha") != int64(1) || f.touchesWritten(difference) {
		return nil
	}
	levels := unconverted(difference.Input("self"))
	if levels == nil || levels.Shape == nil || len(levels.Shape) != len(v.Shape) {
		return nil
	}
	return &steps{levels, difference.Arg("other"), product.Arg("other"), levels != difference.Input("self")}
}

// suitsInput reports whether an input has 8-bit levels, with one scale and one whole zero point.
// A convolution pads with the zero point, so that must be known to be a level itself.
func (f *facts) suitsInput(x *steps, convolves bool) bool {
	if x == nil || !x.widened || !f.isScale(x.scale) || x.levels.DType != tensor.Int8 && x.levels.DType != tensor.Uint8 {
		return false
	}
	if zero, literal := x.zero.(int64); literal {
		zero += x.offset()
		return zero >= 0 && zero <= math.MaxUint8
	}
	zero := f.reshaped(x.zero)
	return !convolves && zero != nil && (zero.DType == tensor.Int64 || zero.DType == tensor.Int32)
}

// suitsWeights reports whether weights have signed 8-bit levels around 0, with at most a scale for each output.
func (f *facts) suitsWeights(w *steps) bool {
	if w == nil || w.levels.DType != tensor.Int8 || !f.constant(w.levels, w.scale) {
		return false
	}
	shape, fixed := w.levels.FixedShape()
	if size, _ := byteSize(w.levels); !fixed || size == 0 {
		return false
	}
	column := append([]int64{-1}, slices.Repeat([]int64{1}, len(shape)-1)...)
	return f.isScale(w.scale, column...) && (w.zero == int64(0) || f.allZeros(f.reshaped(w.zero, column...)))
}

// isScale reports whether an operand is a float of an ordinary size, or a tensor of floats in a shape.
func (f *facts) isScale(operand any, shape ...int64) bool {
	if scale, literal := operand.(float64); literal {
		return scale > 0x1p-50 && scale < 0x1p50
	}
	v := f.reshaped(operand, shape...)
	return v != nil && (v.DType == tensor.Float32 || v.DType == tensor.Float64)
}

// reshaped returns the tensor that an operand is made from by giving it a shape, or nil.
func (f *facts) reshaped(operand any, shape ...int64) *graph.Value {
	v, _ := operand.(*graph.Value)
	n := f.producers[v]
	if n == nil || n.Op != "aten::reshape" || f.touchesWritten(n) {
		return nil
	}
	if given, ok := n.Arg("shape").([]any); !ok || !slices.Equal(given, graph.Ints(shape...)) {
		return nil
	}
	return n.Input("self")
}

// allZeros reports whether v is a small weight that is stored as zeros.
func (f *facts) allZeros(v *graph.Value) bool {
	if v == nil || v.Weight == nil || !f.constant(v) || v.Weight.Storage.Size > 16*negligibleBytes {
		return false
	}
	data := make([]byte, v.Weight.Storage.Size)
	return v.Weight.Storage.Read(data) == nil && !slices.ContainsFunc(data, func(b byte) bool { return b != 0 })
}

// asTensor turns a literal number into a tensor, and leaves a tensor as it is.
func asTensor(g *graph.Graph, operand any) any {
	if _, literal := number(operand); literal {
		return atLoad(g, &graph.Value{Name: "number"}, "aten::scalar_tensor", operand, tensor.Float64)
	}
	return operand
}
