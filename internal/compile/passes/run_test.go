package passes

import (
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/plan"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/ndarray"
)

// run lowers a graph, and returns the outputs of some calls in a row. The plan lives as long as the test.
func (b *builder) run(g *graph.Graph, calls int) ([]*ndarray.NDArray, error) {
	p, err := plan.Lower(g)
	if err != nil {
		return nil, err
	}
	b.t.Cleanup(p.Close)
	var inputs []any
	for _, a := range b.inputs {
		inputs = append(inputs, (*core.Array)(a))
	}
	var arrays []*ndarray.NDArray
	for range calls {
		results, err := ops.Invoke(b.t.Context(), (*core.Manager)(b.m), p.Target, inputs, new(ops.Pace))
		if err != nil {
			return nil, err
		}
		for _, result := range results {
			arrays = append(arrays, (*ndarray.NDArray)(result.(*core.Array)))
		}
	}
	return arrays, nil
}

func contiguous(a *ndarray.NDArray) bool { return (*core.Array)(a).Contiguous() }
