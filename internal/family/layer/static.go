package layer

import (
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Static is the whole of a static model. It takes the input_ids of texts that lie end to end, and their lengths, and
// gives a vector for each. A text may have no tokens.
func (g *Graph) Static(s *checkpoint.Static) Value {
	m, table := g.Root(s.Weights), s.Weights.Tensors[checkpoint.StaticTable]
	stored := func(name string, dtype tensor.DType, shape ...int) Value {
		w := m.Weight(name, shape...)
		return g.AtLoad(name, func() Value { return w.To(dtype).Contiguous() })
	}
	ids := g.input("input_ids", tensor.Int64, false, nil, length)
	texts := build.Texts{IDs: ids, Lengths: g.input("lengths", tensor.Int64, false, nil, Batch)}
	var factors Value
	if m.Has(checkpoint.StaticFactors) {
		factors = stored(checkpoint.StaticFactors, tensor.Float32, s.Tokens()).Rows(ids)
	}
	if m.Has(checkpoint.StaticMapping) {
		texts.IDs = stored(checkpoint.StaticMapping, tensor.Int64, s.Tokens()).Rows(ids)
	}
	x := texts.SumOfRows(stored(checkpoint.StaticTable, tensor.Float32, table.Shape...), factors)
	if len(s.Steps) == 0 || s.Steps[0] != (checkpoint.Normalize{}) { // That would undo the division.
		x = x.Div(texts.Counts().AtLeast(1))
	}
	return g.steps(s.Steps, x)
}
