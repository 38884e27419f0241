package passes

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

func checkFormulas(t *testing.T) {
	seeded(t, 80, func(b *builder) {
		shape := []int{pick(b, 1, 3), pick(b, 1, 20), pick(b, 1, 5, 70, 1500)}
		// An operand lies in any order, and broadcasts along any axes.
		operand := func() value {
			own := slices.Clone(shape)
			for i := range own {
				own[i] = pick(b, 1, own[i], own[i])
			}
			i, j := b.rand.IntN(3), b.rand.IntN(3)
			own[i], own[j] = own[j], own[i]
			return b.input(own...).Transpose(i, j)
		}
		x := operand()
		for range 1 + b.rand.IntN(20) {
			x = pick(b, x.ReLU, x.Sigmoid, x.Tanh, x.SiLU, x.Neg,
				func() value { return pick(b, x.Add, x.Sub, x.Mul)(operand()) },
				func() value { return operand().Sub(x) },
				func() value { return b.same("div.Tensor", x, x.Mul(x).Shift(1)) },
				func() value { return b.same("rsub.Scalar", x, 0.5) })()
		}
		b.terms = 1
		require.Contains(b.t, b.check(rounding, all(""), x), opFormula)
	})
}

func TestFuseFormulas(t *testing.T) {
	for want, write := range map[string]func(b *builder, x value) []value{
		"formula": func(b *builder, x value) []value {
			y := x.Scale(2).Add(b.input(3))
			return []value{y.Mul(y).Tanh().Sub(x)}
		},
		"formula exp formula": func(_ *builder, x value) []value { return []value{x.Neg().Exp().Neg()} },
		"formula formula": func(_ *builder, x value) []value {
			shared := x.Neg()
			return []value{shared, shared.ReLU()}
		},
		// What is broadcast would be computed many times over.
		"formula formula neg_": func(b *builder, x value) []value {
			return []value{x.Mul(b.input(3).Tanh()), b.input(1).InPlace().Neg()}
		},
		"formula neg_ formula": func(_ *builder, x value) []value {
			y := x.Tanh()
			return []value{x.InPlace().Neg(), y.ReLU()}
		},
		"to neg add": func(b *builder, x value) []value {
			return []value{x.To(tensor.Float64).Neg(), b.same("add.Tensor", x, x, 2)}
		},
	} {
		t.Run(want, func(t *testing.T) {
			b := newKernelBuilder(t)
			b.expect(strings.ReplaceAll(want, "formula", opFormula), only(fuseFormulas), write(b, b.input(2, 3))...)
		})
	}
}

func checkNorms(t *testing.T) {
	seeded(t, 60, func(b *builder) {
		groups := pick(b, 1, 3)
		channels, length := groups*pick(b, 1, 7, 32), pick(b, 5, 70, 384)
		optional := func(n int) value { return pick(b, value{}, b.weight(n)) }
		// A variance from the sum of squares would lose its digits to this mean.
		x := b.input(2, channels, pick(b, 1, 9), length).Shift(20)
		want, out := opLayerNorm, value{}
		switch pick(b, "layer", "rms", "group", "instance") {
		case "layer":
			out = b.same("layer_norm", x, []int{length}, optional(length), optional(length))
		case "rms":
			out = b.same("rms_norm", x, []int{length}, optional(length))
		case "group":
			want, out = opGroupNorm, b.conv(b.same("group_norm", x, groups, optional(channels), optional(channels)), 4, 1)
		case "instance":
			want, out = opGroupNorm, b.conv(b.same("instance_norm", x, optional(channels), optional(channels), nil, nil, true, 0.1, 1e-5, false), 4, 1)
		}
		require.Contains(b.t, b.check(rounding, all(""), out), want)
	})
}

func TestReplaceNorms(t *testing.T) {
	rms := func(b *builder, x value, axis int) value {
		shape := slices.Replace(shapeOf(x), axis, axis+1, 1)
		mean := b.floats("mean.dim", shape, b.same("pow.Tensor_Scalar", x, 2), []int{axis}, true)
		return b.weight(4).Mul(x.Mul(b.same("rsqrt", mean.Shift(1e-6))))
	}
	for want, write := range map[string]func(b *builder, x value) value{
		"ndtorch::layer_norm":        func(b *builder, x value) value { return rms(b, x, 2) },
		"pow mean add rsqrt mul mul": func(b *builder, x value) value { return rms(b, x, 1) },
		"layer_norm":                 func(b *builder, x value) value { return b.same("layer_norm", x, []int{4, 4}) },
		"group_norm":                 func(b *builder, x value) value { return b.same("group_norm", x, 2) },
		"ndtorch::layer_norm mul": func(b *builder, x value) value {
			return b.same("layer_norm", x, []int{4}, nil, b.weight(4)).Mul(b.weight(4))
		},
	} {
		t.Run(want, func(t *testing.T) {
			b := newKernelBuilder(t)
			b.expect(want, only(replaceNorms, dropDeadCode), write(b, b.input(2, 4, 4)))
		})
	}
}
