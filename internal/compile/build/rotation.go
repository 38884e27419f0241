package build

import "github.com/ndtorch/ndtorch/internal/tensor"

// Rotation is a rotary position embedding, which turns each head's features in pairs. With n pairs, feature i
// turns with feature i + n.
type Rotation struct{ cos, sin Value }

// Rotation returns the one that turns each pair by its rate for each position, and multiplies it by gain.
// The rates are a vector, or have a row for each token.
func (b *Builder) Rotation(positions, rates Value, gain float64) Rotation {
	angles := positions.To(tensor.Float32).Reshape(-1, 1).Mul(rates)
	// Without MKL, the last bit of a cosine depends on the other angles in its vector, which may be another text's.
	wide := angles.To(tensor.Float64)
	r := Rotation{wide.unary("cos").To(tensor.Float32), wide.unary("sin").To(tensor.Float32)}
	if gain != 1 {
		r = Rotation{r.cos.Scale(gain), r.sin.Scale(gain)}
	}
	return r
}

// Apply takes x of the shape [tokens, heads * features]. Any features after those of the pairs stay as they are.
func (r Rotation) Apply(x Value, features int) Value {
	width, _ := x.Size(-1).Fixed()
	pairs, _ := r.cos.Size(-1).Fixed()
	fits := pairs > 0 && pairs <= int64(features/2) && width%int64(features) == 0
	x.b.expect(fits, "rotation: %v does not make heads of %d features, of which %d pairs turn", x, features, pairs)
	return x.b.Op("ndtorch::rotate", x.DType, x.Shape, x, r.cos, r.sin, features, pairs).rowMajorIf(true)
}
