package compile

import (
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/passes"
	"github.com/ndtorch/ndtorch/internal/compile/plan"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Round takes the first step of compiling a Storable graph, which rounds its weights. It returns the rounded form of each
// weight that the graph then has no other use for. The engine must be running.
func Round(g *graph.Graph, precision tensor.Precision) (map[*graph.Value]*graph.Rounded, error) {
	if err := plan.Bind(g); err != nil {
		return nil, err
	}
	return passes.Round(g, precision)
}

// Constants computes some values that a bound graph knows at load. The plan takes nothing, and gives them in row-major order.
func Constants(g *graph.Graph, values []*graph.Value, spread plan.Spread) (*plan.Plan, error) {
	return plan.LowerOn(passes.Constants(g, values), spread)
}
