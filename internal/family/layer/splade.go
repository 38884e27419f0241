package layer

import "github.com/ndtorch/ndtorch/internal/checkpoint"

// Splade takes each token's logits of masked words to each text's weight for every word.
func (g *Graph) Splade(s checkpoint.Splade, logits Value) Value {
	weigh := func(x Value) Value {
		x = x.ReLU()
		for range s.Logarithms {
			x = x.Log1p()
		}
		return x
	}
	if s.Sums {
		return g.Texts.Sum(weigh(logits))
	}
	// The largest logit has the largest weight. Taken first, it becomes part of the layer before.
	return weigh(g.Texts.Largest(logits))
}
