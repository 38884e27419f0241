package passes

import (
	"math"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// A pattern is an operator with patterns for its first operands, a float64, or theInput.
type (
	call struct {
		op       string
		operands []any
	}
	theInput struct{}
)

func of(op string, operands ...any) call { return call{"aten::" + op, operands} }
func times(a, b any) call                { return of("mul.Tensor", a, b) }
func plus(a, b any) call                 { return of("add.Tensor", a, b, 1.0) }

// spelledOut has the activations that models write as formulas, such as GPT-2's.
var spelledOut = func() []struct{ pattern, is call } {
	x := theInput{}
	inner := times(plus(x, times(of("pow.Tensor_Scalar", x, 3.0), 0.044715)), math.Sqrt(2/math.Pi))
	return []struct{ pattern, is call }{
		{times(times(x, 0.5), plus(of("tanh", inner), 1.0)), of("gelu", "tanh")},
		{times(x, of("sigmoid", x)), of("silu")},
		{times(of("sigmoid", x), x), of("silu")},
	}
}()

// recognizeActivations replaces a formula by the one operator that computes it. The formula's other
// nodes are left for dropDeadCode.
func recognizeActivations(g *graph.Graph) {
	f := study(g)
	for _, n := range g.Body.Nodes {
		for _, known := range spelledOut {
			var x *graph.Value
			if f.matchesNode(known.pattern, n, &x) && isFloat32(x) && !f.Written(x) {
				become(n, known.is.op, append([]any{x}, known.is.operands...)...)
			}
		}
	}
}

func (f *facts) matchesNode(pattern call, n *graph.Node, x **graph.Value) bool {
	if n == nil || n.Op != pattern.op {
		return false
	}
	for i, operand := range pattern.operands {
		if !f.matches(operand, n.Args[i].Value, x) {
			return false
		}
	}
	return true
}

func (f *facts) matches(pattern, operand any, x **graph.Value) bool {
	v, _ := operand.(*graph.Value)
	switch pattern := pattern.(type) {
	case call:
		return f.matchesNode(pattern, f.feeder(v), x)
	case theInput:
		if *x == nil {
			*x = v
		}
		return v != nil && v == *x
	default:
		n, ok := number(operand)
		return ok && n == pattern
	}
}
