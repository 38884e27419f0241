package layer

import "github.com/ndtorch/ndtorch/internal/compile/build"

// These are for transformers that read images. Their hidden state has the shape [images, tokens, features].

// Sequence takes a grid of the shape [images, features, height, width] to a token for each place.
func Sequence(grid Value) Value { return grid.Flatten(2).Transpose(1, 2) }

// Prepend puts the same tokens, of the shape [1, tokens, features], before those of each image.
func Prepend(tokens, x Value) Value {
	return tokens.Expand(x.Size(0), tokens.Size(1), tokens.Size(2)).Cat(1, x)
}

// Scaled multiplies each feature that a layer gives by a gain.
type Scaled struct {
	Layer Layer
	Gains string // the name of their weight
}

// Apply keeps the shape of x.
func (s Scaled) Apply(m Module, x Value) Value {
	return s.Layer.Apply(m, x).Mul(m.Weight(s.Gains, Width(x)))
}

// AttentionPool is torch.nn.MultiheadAttention with one query.
type AttentionPool struct{ Heads int }

// Apply gives a row for each image. The query has the shape [1, 1, features].
func (p AttentionPool) Apply(m Module, query, x Value) Value {
	if m.Err() != nil {
		return x.Select(1, 0)
	}
	width := Width(x)
	joined := build.Linear{Weight: m.Weight("in_proj_weight", 3*width, width), Bias: m.Weight("in_proj_bias", 3*width)}
	parts := joined.Apply(Prepend(query, x)).Chunks(3)
	a := Attention{Heads: p.Heads, Features: width / max(p.Heads, 1)}
	mixed := a.amongPatches(parts[0].Select(1, 0).Reshape(x.Size(0), 1, width), parts[1].From(1, 1), parts[2].From(1, 1))
	return Dense(width).Apply(m.At("out_proj"), mixed.Select(1, 0))
}
