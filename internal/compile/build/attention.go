package build

import (
	"math"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// Pages holds the keys and values of the tokens that came before some slices of texts.
type Pages struct {
	Positions Value // int64, for each token
	Slices    Value // int64, for each text: how many of its tokens came before, and how many rows it has
	Memory    Value // a list, with the pages of each text in turn
}

// ListInput adds an input that is a list of tensors.
func (b *Builder) ListInput(name string) Value {
	x := Value{Value: &graph.Value{Name: name, Kind: graph.List}, b: b}
	b.body.Inputs = append(b.body.Inputs, x.Value)
	return x
}

// CausalAttention lets each token attend to itself and to those before it in its text.
type CausalAttention struct {
	Heads  int
	Window int // the most tokens that one sees; 0 for no limit
	Layer  int // which part of each page is this layer's
}

// Apply is like [SelfAttention.Apply]. If the texts have pages, it adds k and v to them.
func (a CausalAttention) Apply(q, k, v Value, texts Texts) Value {
	if p := texts.Pages; p != nil {
		texts.expectHeads(q, k, v, a.Heads)
		return q.b.Op("ndtorch::attend_pages", q.DType, q.Shape, q, k, v, p.Slices, p.Memory, a.Layer, a.Heads, a.Window).rowMajorIf(true)
	}
	reach := max(a.Window, 1)
	scores := make([]float32, 2*reach+1)
	for i := range scores {
		if i > reach || i == 0 && a.Window > 0 {
			scores[i] = float32(math.Inf(-1))
		}
	}
	return SelfAttention{a.Heads, q.b.Constant("causal", scores, 1, len(scores))}.Apply(q, k, v, texts)
}
