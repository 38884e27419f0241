package layer

import (
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Vectors makes one vector of each text's rows, as sentence-transformers' modules do. If they skip a prompt, the
// graph gains a last input: how many of each text's tokens are skipped, which must leave one.
// With no mode of pooling, x has the vectors already.
func (g *Graph) Vectors(modules *checkpoint.Vectors, x Value) Value {
	if len(modules.Pooling) > 0 {
		x = g.pooled(modules, x)
	}
	return g.steps(modules.Steps, x)
}

func (g *Graph) steps(steps []checkpoint.Step, x Value) Value {
	for _, step := range steps {
		switch step := step.(type) {
		case checkpoint.Normalize:
			x = x.Div(x.Norms().AtLeast(1e-12))
		case checkpoint.Dense:
			x = dense(g.Root(step.Weights), step, x)
		}
	}
	return x
}

func (g *Graph) pooled(modules *checkpoint.Vectors, x Value) Value {
	texts := g.Texts
	first := texts.Starts()
	if modules.SkipsPrompt {
		skipped := g.input("skipped", tensor.Int64, false, nil, Batch)
		first, texts.Mask = first.Add(skipped), texts.From(skipped)
	}
	parts := make([]Value, len(modules.Pooling))
	for i, mode := range modules.Pooling {
		parts[i] = pool(mode, texts, first, x)
	}
	if len(parts) > 1 {
		return parts[0].Cat(1, parts[1:]...)
	}
	return parts[0]
}

func pool(mode checkpoint.Pooling, texts build.Texts, first, x Value) Value {
	switch mode {
	case checkpoint.FirstToken:
		return x.Rows(first)
	case checkpoint.LastToken:
		return texts.Last(x)
	case checkpoint.Largest:
		return texts.Largest(x)
	case checkpoint.RootMean:
		return texts.Sum(x).Div(texts.Counts().Sqrt())
	case checkpoint.WeightedMean:
		weights := texts.Positions().To(tensor.Float32).Shift(1).Reshape(-1, 1)
		return texts.Sum(x.Mul(weights)).Div(texts.Sum(weights))
	}
	return texts.Mean(x)
}

func dense(m Module, d checkpoint.Dense, x Value) Value {
	y := Activation(d.Activation).Apply(m, Linear{Outputs: d.Outputs, Biased: d.Biased}.Apply(m.At("linear"), x))
	switch {
	case !d.Residual:
		return y
	case Width(x) == d.Outputs:
		return y.Add(x)
	}
	return y.Add(Linear{Outputs: d.Outputs}.Apply(m.At("residual"), x))
}
