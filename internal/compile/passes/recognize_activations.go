package passes

import (
	"math"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// spelledOut has the activations that models write as formulas, such as GPT-2's.
var spelledOut = func() []struct{ pattern, is call } {
	const x = variable("x")
	inner := times(plus(x, times(of("pow.Tensor_Scalar", x, 3.0), 0.044715)), math.Sqrt(2/math.Pi))
	return []struct{ pattern, is call }{
		{times(times(x, 0.5), plus(of("tanh", inner), 1.0)), of("gelu", "tanh")},
		{times(times(x, 0.5), plus(of("erf", of("div.Tensor", x, math.Sqrt2)), 1.0)), of("gelu")},
		{times(x, of("sigmoid", x)), of("silu")},
		{times(of("sigmoid", x), x), of("silu")},
		{times(x, of("hardsigmoid", x)), of("hardswish")},
	}
}()

// recognizeActivations replaces a formula by the one operator that computes it. The formula's other
// nodes are left for dropDeadCode.
func recognizeActivations(g *graph.Graph) {
	f := study(g)
	for _, n := range g.Body.Nodes {
		for _, known := range spelledOut {
			if x := f.match(known.pattern, n)["x"]; isFloat32(x) {
				become(n, known.is.op, append([]any{x}, known.is.operands...)...)
			}
		}
	}
}
