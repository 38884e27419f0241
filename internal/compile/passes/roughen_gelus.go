package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// roughenGELUs halves the time of each GELU that a reduced linear layer applies, or that only such layers read.
// Its error is then up to 1e-4, which is far below that of their rounding.
func roughenGELUs(g *graph.Graph) {
	f := study(g)
	isExact := func(n *graph.Node) bool {
		if n == nil || n.Op != opLinear || f.packing(n) == nil {
			return true
		}
		format := tensor.Format(f.packing(n).Arg("format").(string))
		return !format.Rotates() && format != tensor.BFloat16Weights
	}
	for _, n := range g.Body.Nodes {
		if !isExact(n) && n.Arg("activation") == "gelu" {
			setArg(n, "activation", "rough_gelu")
		}
		if n.Op != opFormula {
			continue
		}
		out := n.Outputs[0]
		if slices.ContainsFunc(f.uses[out], func(user *graph.Node) bool { return isExact(user) || user.Input("residual") == out }) {
			continue
		}
		// Later steps could magnify the error, so the GELU is the last, or gates a product that is.
		steps := slices.Clone(n.Arg("steps").([]any))
		last := len(steps) - 1
		if last > 0 && steps[last] == "mul" {
			last--
		}
		if steps[last] == "gelu" {
			steps[last] = "rough_gelu"
			setArg(n, "steps", steps)
		}
	}
}
