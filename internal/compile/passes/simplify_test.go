package passes

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

func TestDropIdentities(t *testing.T) {
	b := newBuilder(t)
	x := b.same("detach", b.same("dropout", b.input(2, 3), 0.5, false).To(tensor.Float32))
	b.expect("to", only(dropIdentities), x.To(tensor.Float64))

	b = newBuilder(t)
	x = b.input(2, 3).Neg()
	copied, twin := b.same("to.dtype", x, tensor.Float32, false, true), b.same("alias", x)
	copied.InPlace().ReLU()
	b.floats("t_", []int{3, 2}, twin)
	b.expect("neg to alias relu_ t_", only(dropIdentities), x, copied, twin)

	b = newBuilder(t)
	assert.Equal(t, "dropout", listing(b.rewritten(only(dropIdentities), b.same("dropout", b.input(4), 0.5, true))))
}

func TestDropChecksKeepsThoseThatCanFail(t *testing.T) {
	b := newBuilder(t)
	x := b.input(2)
	b.Node("_assert_tensor_metadata", nil, x, nil, nil, tensor.Float32)
	b.Node("_assert_scalar", nil, true, "never")
	b.expect("", only(dropChecks), x)

	b.Node("_assert_tensor_metadata", nil, x, nil, nil, tensor.Int64)
	b.Node("_assert_tensor_metadata", nil, x, []int{2})
	b.Node("_assert_scalar", nil, false, "always")
	assert.Equal(t, "_assert_tensor_metadata _assert_tensor_metadata _assert_scalar", listing(b.rewritten(only(dropChecks), x)))
}

func TestDropDeadCodeKeepsEffects(t *testing.T) {
	b := newBuilder(t)
	x, state := b.input(3), b.weight(3)
	x.Neg().Exp()
	state.InPlace().Add(b.same("abs", x))
	b.same("rand_like", x)
	b.Node("_assert_async", nil, b.Op("any", tensor.Bool, nil, x))
	b.expect("abs add_ rand_like any _assert_async mul", only(dropDeadCode), x.Mul(state))
}

func TestRemoveWrites(t *testing.T) {
	for want, write := range map[string]func(b *builder, x value) []value{
		"neg add relu": func(b *builder, x value) []value {
			return []value{x.Neg().InPlace().Add(x).InPlace().ReLU()}
		},
		"relu_": func(b *builder, x value) []value { return []value{x.InPlace().ReLU(), x} },
		"neg t relu_": func(b *builder, x value) []value {
			y := x.Neg()
			return []value{b.transposed(y), y.InPlace().ReLU()}
		},
		"neg relu_ exp": func(b *builder, x value) []value {
			y := x.Neg()
			return []value{y.InPlace().ReLU(), y.Exp()}
		},
		"neg dropout relu_": func(b *builder, x value) []value {
			y := x.Neg()
			return []value{b.same("dropout", y, 0.5, false).InPlace().ReLU(), y}
		},
		"neg to add_": func(b *builder, x value) []value {
			return []value{b.same("add_.Tensor", x.Neg(), x.To(tensor.Float64))}
		},
	} {
		t.Run(want, func(t *testing.T) {
			b := newBuilder(t)
			b.expect(want, only(removeWrites), write(b, b.input(2, 3))...)
		})
	}
}

func TestReuseBuffers(t *testing.T) {
	b := newBuilder(t)
	x := b.input(2, 3)
	shared := x.Neg().ReLU()
	y := shared.Tanh().Mul(shared)
	broadcast := b.input(3).Exp().Add(y)
	b.expect("neg relu_ tanh mul_ exp add", only(reuseBuffers), broadcast)

	b = newBuilder(t)
	y = b.input(2, 3).Neg()
	b.expect("neg t relu neg", only(reuseBuffers), b.transposed(y), y.ReLU(), b.weight(3).Neg())
}

func TestFoldConstants(t *testing.T) {
	b := newBuilder(t)
	x := b.input(4, 4)
	table := b.same("mul.Tensor", b.transposed(b.weight(4, 4)), b.Op("arange", tensor.Int64, sym.Ints(4), 4))
	b.expect("add", only(foldConstants), x.Add(table), table)

	t.Run("not what is written, random or large", func(t *testing.T) {
		b := newBuilder(t)
		x, state := b.input(4), b.weight(4)
		before := state.Neg()
		state.InPlace().Add(x)
		sum := b.floats("zeros", []int{4}, []int{4}).InPlace().Add(x)
		b.floats("rand", []int{4}, []int{4})
		wide := b.same("contiguous", b.floats("expand", []int{1 << 15, 4}, b.weight(4), []int{1 << 15, 4}))
		widened := b.weight(400, 400).To(tensor.Float64)
		b.expect("neg add_ zeros add_ rand contiguous to", only(foldConstants), before, sum, wide, widened)
	})
	t.Run("a large weight only if that frees it", func(t *testing.T) {
		b := newBuilder(t)
		shared := b.weight(400, 400)
		b.expect("neg mul", only(foldConstants), b.weight(400, 400).Exp(), shared.Neg(), shared.Mul(b.input(400)))
	})
	t.Run("nothing in a branch", func(t *testing.T) {
		b := newBuilder(t)
		x, failing := b.input(2), &graph.Value{Name: "failing", DType: tensor.Float32, Shape: sym.Ints(2)}
		out := b.floats(graph.OpIf, []int{2}, true)
		g, err := b.Finish()
		require.NoError(t, err)
		g.Body.Nodes[0].Blocks = []*graph.Block{
			{Outputs: []any{x.Value}},
			{Nodes: []*graph.Node{graph.NewNode("aten::select.int", []*graph.Value{failing}, b.weight(2, 2).Value, int64(0), int64(9))}, Outputs: []any{failing}},
		}
		b.expect("plan::if", all(""), out)
	})
}

func TestMergeDuplicates(t *testing.T) {
	b := newBuilder(t)
	x, w := b.input(3), b.weight(3)
	b.expect("mul exp", only(mergeDuplicates), x.Mul(w).Exp(), x.Mul(b.tied(w)).Exp())

	b = newBuilder(t)
	x = b.input(3).To(tensor.Int64)
	b.expect("to add add", only(mergeDuplicates), b.same("add.Scalar", x, 1), b.floats("add.Scalar", []int{3}, x, 1.0))

	b = newBuilder(t)
	x = b.input(3)
	y, z := x.Neg(), x.Neg()
	b.expect("neg neg exp relu_ exp", only(mergeDuplicates), z, y.Exp(), y.InPlace().ReLU(), y.Exp())

	b = newBuilder(t)
	x = b.input(3)
	assert.Equal(t, "rand_like rand_like", listing(b.rewritten(only(mergeDuplicates), b.same("rand_like", x), b.same("rand_like", x))))
}

func TestNormalize(t *testing.T) {
	b := newBuilder(t)
	x := b.floats("addmm", []int{2, 5}, b.weight(5), b.floats("mm", []int{2, 4}, b.input(2, 3), b.weight(3, 4)), b.weight(4, 5))
	x = b.floats("addmm", []int{2, 5}, b.weight(2, 5), b.same("matmul", x, b.input(5, 5)), b.weight(5, 5))
	b.expect("linear linear matmul addmm", only(normalize), x)

	b = newBuilder(t)
	x = b.floats("convolution", []int{1, 2, 5, 7}, b.input(1, 2, 9, 9), b.weight(2, 2, 3, 3), nil, []int{2, 1}, []int{1, 0}, []int{1, 1}, false, []int{0, 0}, 1)
	x = b.floats("convolution", []int{1, 2, 7, 9}, x, b.weight(2, 2, 3, 3), nil, []int{1, 1}, []int{0, 0}, []int{1, 1}, true, []int{0, 0}, 1)
	x = b.same("conv2d.padding", x, b.weight(2, 2, 3, 5), nil, 1, "same", []int{2, 1})
	x = b.floats("conv2d.padding", []int{1, 2, 6, 8}, x, b.weight(2, 2, 2, 2), nil, 1, "valid")
	normed := x
	normed.Value = like(x.Value, "normed")
	outputs := []*graph.Value{normed.Value, {Name: "mean", DType: tensor.Float32, Shape: sym.Ints(0)}, {Name: "deviation", DType: tensor.Float32, Shape: sym.Ints(0)}}
	b.Node("_native_batch_norm_legit_no_training", outputs, x, nil, nil, b.weight(2), b.weightOf([]float32{1, 2}, 2), 0.1, 1e-5)
	b.expect("conv2d conv_transpose2d conv2d conv2d batch_norm", only(normalize), normed)

	b = newBuilder(t)
	x = b.input(2, 4, 6)
	normed = x
	normed.Value = like(x.Value, "normed")
	b.Node("native_layer_norm", []*graph.Value{normed.Value, {Name: "mean"}, {Name: "deviation"}}, x, []int{6}, nil, nil, 1e-5)
	b.expect("layer_norm", only(normalize), normed)
}

func TestRecognizeActivations(t *testing.T) {
	gelu := func(b *builder, x value, coefficient float64) value {
		half := x.Scale(0.5)
		inner := x.Add(b.same("pow.Tensor_Scalar", x, 3.0).Scale(coefficient))
		return half.Mul(inner.Scale(math.Sqrt(2 / math.Pi)).Tanh().Shift(1.0))
	}
	passes := only(recognizeActivations, dropDeadCode)
	b := newBuilder(t)
	x := gelu(b, b.input(3, 50), 0.044715)
	b.expect("gelu silu", passes, x.Sigmoid().Mul(x))

	b = newBuilder(t)
	x = b.input(3, 50)
	x = x.Scale(0.5).Mul(b.same("erf", b.same("div.Tensor", x, math.Sqrt2)).Shift(1))
	b.expect("gelu hardswish", passes, x.Mul(b.same("hardsigmoid", x)))

	b = newBuilder(t)
	b.expect("mul pow mul add mul tanh add mul", passes, gelu(b, b.input(3, 50), 0.05))

	b = newBuilder(t)
	x = b.input(5)
	gate := x.Sigmoid()
	other := b.input(5).Mul(gate)
	x.InPlace().Neg()
	b.expect("sigmoid mul neg_ mul", passes, other, x.Mul(gate))
}

func TestFoldAffine(t *testing.T) {
	for want, write := range map[string]func(b *builder) []value{
		"conv2d": func(b *builder) []value { return []value{b.batchNorm(b.conv(b.input(2, 3, 5, 5), 4, 3), false)} },
		"linear": func(b *builder) []value { return []value{b.batchNorm(b.linear(b.input(2, 3), 4), false)} },
		"conv1d": func(b *builder) []value {
			x := build.Conv{Weight: b.weight(6, 2, 3), Groups: 2}.Apply(b.input(2, 4, 5))
			return []value{build.BatchNorm{Mean: b.weight(6), Variance: b.weightOf(b.uniform(0, 1, 6), 6), Epsilon: 0.01}.Apply(x)}
		},
		"conv2d neg": func(b *builder) []value {
			x := b.conv(b.input(2, 3, 5, 5), 4, 3).Mul(b.weight(4, 1, 1)).Sub(b.weight(1, 4, 1, 1))
			return []value{b.same("div.Tensor", b.weight(1).Add(x), 3).Neg()}
		},
		"conv_transpose2d": func(b *builder) []value {
			return []value{b.batchNorm(b.floats("conv_transpose2d.input", []int{2, 4, 6, 6}, b.input(2, 3, 5, 5), b.weight(3, 4, 2, 2)), false)}
		},
		"linear sub": func(b *builder) []value { return []value{b.weight(4).Sub(b.linear(b.input(2, 3), 4))} },
		// The channels are not the layer's.
		"conv2d mul":        func(b *builder) []value { return []value{b.conv(b.input(2, 3, 4, 4), 4, 3).Mul(b.weight(4))} },
		"linear batch_norm": func(b *builder) []value { return []value{b.batchNorm(b.linear(b.input(2, 4, 3), 4), false)} },
		"conv2d batch_norm": func(b *builder) []value { return []value{b.batchNorm(b.conv(b.input(2, 3, 5, 5), 4, 3), true)} },
		"linear batch_norm neg": func(b *builder) []value {
			x := b.linear(b.input(2, 3), 4)
			return []value{b.batchNorm(x, false), x.Neg()}
		},
		"linear linear": func(b *builder) []value {
			x, shared := b.input(2, 3), b.weight(4, 3)
			return []value{b.batchNorm(build.Linear{Weight: shared}.Apply(x), false), build.Linear{Weight: shared}.Apply(x)}
		},
		"neg_ linear batch_norm": func(b *builder) []value {
			return []value{b.batchNorm(build.Linear{Weight: b.weight(4, 3).InPlace().Neg()}.Apply(b.input(2, 3)), false)}
		},
	} {
		t.Run(want, func(t *testing.T) {
			b := newBuilder(t)
			b.expect(want, only(foldAffine), write(b)...)
		})
	}
}

func TestSpellOutBatchNormsThatAreFrozen(t *testing.T) {
	b := newBuilder(t)
	x := b.batchNorm(b.input(2, 3, 4, 5), false)
	b.expect("mul add batch_norm", only(spellOutBatchNorms), b.batchNorm(x, true))
}
