package passes

import (
	"math"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// arithmetic describes a node as one of the kernels' add, sub, mul and div, or returns "". Each
// operand is a float32 tensor or a number.
func arithmetic(n *graph.Node) (how string, left, right any) {
	left, right = n.Arg("self"), n.Arg("other")
	exponent, _ := number(n.Arg("exponent"))
	switch n.Op {
	case "aten::add.Tensor", "aten::add.Scalar", "aten::sub.Tensor", "aten::sub.Scalar",
		"aten::mul.Tensor", "aten::mul.Scalar", "aten::div.Tensor", "aten::div.Scalar":
		how = name(n)[len("aten::"):]
	case "aten::rsub.Scalar":
		how, left, right = "sub", right, left
	case "aten::neg":
		how, right = "mul", -1.0
	case "aten::square", "aten::pow.Tensor_Scalar":
		if n.Op == "aten::square" || exponent == 2 {
			how, right = "mul", left
		}
	}
	suits := func(operand any) bool {
		_, literal := number(operand)
		return literal || isFloat32(operand)
	}
	if alpha, _ := number(n.Arg("alpha")); n.Arg("alpha") != nil && alpha != 1 || !suits(left) || !suits(right) || !isFloat32(n.Arg("self")) {
		return "", nil, nil
	}
	return how, left, right
}

// activation describes a node as the kernels take it, or returns "".
func activation(n *graph.Node) (kind string, low, high float64) {
	bound := func(name string, absent float64) float64 {
		if limit, literal := number(n.Arg(name)); literal {
			return limit
		} else if n.Arg(name) != nil {
			return math.NaN()
		}
		return absent
	}
	switch n.Op {
	case "aten::relu":
		kind, high = "clamp", math.Inf(1)
	case "aten::relu6":
		kind, high = "clamp", 6
	case "aten::hardtanh":
		kind, low, high = "clamp", bound("min_val", 0), bound("max_val", 0)
	case "aten::clamp", "aten::clamp_min", "aten::clamp_max":
		kind, low, high = "clamp", bound("min", math.Inf(-1)), bound("max", math.Inf(1))
	case "aten::leaky_relu":
		low = bound("negative_slope", 0)
		kind, high = "leaky_relu", low
	case "aten::gelu":
		kind = map[any]string{"none": "gelu", "tanh": "gelu_tanh"}[n.Arg("approximate")]
	case "aten::silu", "aten::hardswish", "aten::hardsigmoid", "aten::sigmoid", "aten::tanh", "aten::round":
		kind = n.Op[len("aten::"):]
	}
	if low <= high && isFloat32(n.Arg("self")) { // A NaN stands for what is not known at load.
		return kind, low, high
	}
	return "", 0, 0
}
