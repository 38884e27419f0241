package layer

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Words is the layer that gives a logit for each token of a vocabulary, or only for those in [Graph.Asked].
type Words struct{ Vocabulary int }

// Apply takes x of the shape [rows, features]. If tokens are asked for, it has a row for each text.
func (w Words) Apply(m Module, x Value) Value {
	if m.Asked == nil {
		return Linear{Outputs: w.Vocabulary}.Apply(m, x)
	}
	// The rows are looked up in each call, as in any table. To take them at load, the whole table would be widened first.
	table := build.Embedding{Weight: m.matrix(w.Vocabulary, Width(x))}
	sum := build.Linear{Weight: m.Constant("ones", slices.Repeat([]float32{1}, Width(x)), 1, Width(x))}
	logits := make([]Value, len(m.Asked))
	for i, token := range m.Asked {
		if token < 0 || token >= w.Vocabulary {
			m.Fail("the token %d is asked for, and the network knows only 0 to %d", token, w.Vocabulary-1)
		}
		ids := m.Op("full_like", tensor.Int64, m.Texts.Lengths.Shape, m.Texts.Lengths, token)
		logits[i] = sum.Apply(x.Mul(table.Apply(ids)))
	}
	return logits[0].Cat(1, logits[1:]...)
}
