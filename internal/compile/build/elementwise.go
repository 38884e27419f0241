package build

import (
	"strings"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Arithmetic on two tensors of one dtype, which broadcast.

func (x Value) Add(y Value) Value { return x.binary("add.Tensor", y) }
func (x Value) Sub(y Value) Value { return x.binary("sub.Tensor", y) }
func (x Value) Mul(y Value) Value { return x.binary("mul.Tensor", y) }
func (x Value) Div(y Value) Value { return x.binary("div.Tensor", y) }
func (x Value) Pow(y Value) Value { return x.binary("pow.Tensor_Tensor", y) }

// Less compares two tensors of one shape.
func (x Value) Less(y Value) Value {
	x.b.expect(equal(x.Shape, y.Shape), "lt: %v and %v differ in shape", x, y)
	return x.b.Op("lt.Tensor", tensor.Bool, x.Shape, x, y)
}

// Above returns, as int64, 1 where x is more than a limit and 0 elsewhere.
func (x Value) Above(limit int) Value {
	return x.b.Op("gt.Scalar", tensor.Bool, x.Shape, x, limit).To(tensor.Int64)
}

// Choose takes yes where x is true, and else no. x broadcasts to their shape.
func (x Value) Choose(yes, no Value) Value {
	shape, fits := broadcast(x.Shape, yes.Shape)
	yes.matches("where", no)
	x.b.expect(fits && equal(shape, yes.Shape) && equal(shape, no.Shape), "where: %v cannot choose between %v and %v", x, yes, no)
	return x.b.Op("where.self", yes.DType, yes.Shape, x, yes, no).rowMajorIf(yes.rowMajor() && no.rowMajor())
}

// Functions of each element of a floating-point tensor.

func (x Value) Shift(by float64) Value      { return x.unary("add.Tensor", by) }
func (x Value) Scale(by float64) Value      { return x.unary("mul.Tensor", by) }
func (x Value) Neg() Value                  { return x.unary("neg") }
func (x Value) Sqrt() Value                 { return x.unary("sqrt") }
func (x Value) AtLeast(least float64) Value { return x.unary("clamp_min", least) }
func (x Value) Exp() Value                  { return x.unary("exp") }
func (x Value) Log1p() Value                { return x.unary("log1p") }
func (x Value) Tanh() Value                 { return x.unary("tanh") }
func (x Value) Sigmoid() Value              { return x.unary("sigmoid") }
func (x Value) ReLU() Value                 { return x.unary("relu") }
func (x Value) GELU() Value                 { return x.unary("gelu") }
func (x Value) GELUTanh() Value             { return x.unary("gelu", "tanh") }
func (x Value) SiLU() Value                 { return x.unary("silu") }

// InPlace makes one of the methods above overwrite x, as in x.InPlace().ReLU().
// It is for state: the passes reuse buffers without being asked.
func (x Value) InPlace() Value {
	x.inPlace = true
	return x
}

// To converts x to a dtype.
func (x Value) To(dtype tensor.DType) Value {
	return x.b.Op("to.dtype", dtype, x.Shape, x, dtype).rowMajorIf(x.rowMajor())
}

func (x Value) unary(op string, operands ...any) Value {
	x.floats(op)
	return x.b.Op(x.form(op), x.DType, x.Shape, append([]any{x}, operands...)...).rowMajorIf(x.rowMajor())
}

func (x Value) binary(op string, y Value) Value {
	shape, fits := broadcast(x.Shape, y.Shape)
	x.matches(op, y)
	x.b.expect(fits, "%s: %v and %v do not broadcast", op, x, y)
	x.b.expect(!x.inPlace || equal(shape, x.Shape), "%s: %v cannot hold its result with %v", op, x, y)
	return x.b.Op(x.form(op), x.DType, shape, x, y).rowMajorIf(x.rowMajor() && y.rowMajor() && equal(x.Shape, y.Shape))
}

// form returns op, or its in-place form if that was asked for.
func (x Value) form(op string) string {
	if name, _, _ := strings.Cut(op, "."); x.inPlace {
		return name + "_" + op[len(name):]
	}
	return op
}

// floats expects x to be floating-point, and the others to match it.
func (x Value) floats(op string, others ...Value) {
	x.b.expect(x.DType.Kind() == tensor.Float, "%s: %v is not floating-point; convert it with To", op, x)
	x.matches(op, others...)
}

// matches expects those of the others that are given to have x's dtype.
func (x Value) matches(op string, others ...Value) {
	for _, y := range others {
		x.b.expect(y.Value == nil || y.DType == x.DType, "%s: %v and %v differ in dtype; convert one with To", op, x, y)
	}
}
