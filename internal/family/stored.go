package family

import (
	"iter"
	"maps"
	"slices"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family/layer"
)

// Weights returns the checkpoint's weights, by the names that its graphs use.
func (m *Model) Weights() *checkpoint.Weights { return m.weights }

// StoredName returns the name under which a file gives the family one of those weights. It is the weight's own, where it has one.
func (m *Model) StoredName(name string) string {
	if own := m.weights.Tensors[name].Name; m.family.rename(own) == name {
		return own
	}
	return name
}

// Graphs yields every graph that a loader could ask for, with each head and in each form. Those that the weights
// do not fit have a mistake, which Finish returns.
func (m *Model) Graphs() iter.Seq[*layer.Graph] {
	return func(yield func(*layer.Graph) bool) {
		for _, name := range slices.Sorted(maps.Keys(m.towers)) {
			heads := append(slices.Collect(maps.Keys(m.towers[name].heads)), Bare)
			for _, head := range slices.Compact(slices.Sorted(slices.Values(heads))) {
				for _, form := range formsOf(head) {
					g, hidden, _ := m.Write(name, head, form) // It has the tower and the head.
					if head == Bare && form != layer.Padded {
						g.Output("hidden", hidden)
					}
					if !yield(g) || g.Encoder != nil && !yield(g.Encoder) {
						return
					}
				}
			}
		}
	}
}

func formsOf(head Head) []layer.Form {
	if head == CausalLM {
		return []layer.Form{layer.Padded, layer.Packed, layer.Step}
	}
	return []layer.Form{layer.Padded, layer.Packed}
}
