package passes

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

func TestDropIdentities(t *testing.T) {
	b := newBuilder(t)
	x := b.op("detach", b.op("to.dtype", b.op("dropout", b.input(2, 3), 0.5, false), tensor.Float32))
	b.expect("to", only(dropIdentities), b.op("to.dtype", x, tensor.Float64))

	b = newBuilder(t)
	x = b.op("neg", b.input(2, 3))
	copied, twin := b.op("to.dtype", x, tensor.Float32, false, true), b.op("alias", x)
	b.op("relu_", copied)
	b.op("t_", twin)
	b.expect("neg to alias relu_ t_", only(dropIdentities), x, copied, twin)

	b = newBuilder(t)
	assert.Equal(t, "dropout", listing(b.rewritten(only(dropIdentities), b.op("dropout", b.input(4), 0.5, true))))
}

func TestDropChecksKeepsThoseThatCanFail(t *testing.T) {
	b := newBuilder(t)
	x := b.input(2)
	b.emit("_assert_tensor_metadata", nil, x, nil, nil, tensor.Float32)
	b.emit("_assert_scalar", nil, true, "never")
	b.expect("", only(dropChecks), x)

	b.emit("_assert_tensor_metadata", nil, x, nil, nil, tensor.Int64)
	b.emit("_assert_tensor_metadata", nil, x, []int{2})
	b.emit("_assert_scalar", nil, false, "always")
	assert.Equal(t, "_assert_tensor_metadata _assert_tensor_metadata _assert_scalar", listing(b.rewritten(only(dropChecks), x)))
}

func TestDropDeadCodeKeepsEffects(t *testing.T) {
	b := newBuilder(t)
	x, state := b.input(3), b.weight(3)
	b.op("exp", b.op("neg", x))
	b.op("add_.Tensor", state, b.op("abs", x))
	b.op("rand_like", x)
	b.emit("_assert_async", nil, b.op("any", x))
	b.expect("abs add_ rand_like any _assert_async mul", only(dropDeadCode), b.op("mul.Tensor", x, state))
}

func TestRemoveWrites(t *testing.T) {
	for want, build := range map[string]func(b *builder, x *graph.Value) []any{
		"neg add relu": func(b *builder, x *graph.Value) []any {
			return []any{b.op("relu_", b.op("add_.Tensor", b.op("neg", x), x))}
		},
		"relu_": func(b *builder, x *graph.Value) []any { return []any{b.op("relu_", x), x} },
		"neg t relu_": func(b *builder, x *graph.Value) []any {
			y := b.op("neg", x)
			return []any{b.op("t", y), b.op("relu_", y)}
		},
		"neg relu_ exp": func(b *builder, x *graph.Value) []any {
			y := b.op("neg", x)
			return []any{b.op("relu_", y), b.op("exp", y)}
		},
		"neg dropout relu_": func(b *builder, x *graph.Value) []any {
			y := b.op("neg", x)
			return []any{b.op("relu_", b.op("dropout", y, 0.5, false)), y}
		},
		"neg to add_": func(b *builder, x *graph.Value) []any {
			return []any{b.op("add_.Tensor", b.op("neg", x), b.op("to.dtype", x, tensor.Float64))}
		},
	} {
		t.Run(want, func(t *testing.T) {
			b := newBuilder(t)
			b.expect(want, only(removeWrites), build(b, b.input(2, 3))...)
		})
	}
}

func TestReuseBuffers(t *testing.T) {
	b := newBuilder(t)
	x := b.input(2, 3)
	shared := b.op("relu", b.op("neg", x))
	y := b.op("mul.Tensor", b.op("tanh", shared), shared)
	broadcast := b.op("add.Tensor", b.op("exp", b.input(3)), y)
	b.expect("neg relu_ tanh mul_ exp add", only(reuseBuffers), broadcast)

	b = newBuilder(t)
	y = b.op("neg", b.input(2, 3))
	b.expect("neg t relu neg", only(reuseBuffers), b.op("t", y), b.op("relu", y), b.op("neg", b.weight(3)))
}

func TestFoldConstants(t *testing.T) {
	b := newBuilder(t)
	x := b.input(4, 4)
	table := b.op("mul.Tensor", b.op("t", b.weight(4, 4)), b.op("arange", 4))
	b.expect("add", only(foldConstants), b.op("add.Tensor", x, table), table)

	t.Run("not what is written, random or large", func(t *testing.T) {
		b := newBuilder(t)
		x, state := b.input(4), b.weight(4)
		before := b.op("neg", state)
		b.op("add_.Tensor", state, x)
		sum := b.op("add_.Tensor", b.op("zeros", []int{4}), x)
		b.op("rand", []int{4})
		wide := b.op("contiguous", b.op("expand", b.weight(4), []int{1 << 15, 4}))
		widened := b.op("to.dtype", b.weight(400, 400), tensor.Float64)
		b.expect("neg add_ zeros add_ rand contiguous to", only(foldConstants), before, sum, wide, widened)
	})
	t.Run("a large weight only if that frees it", func(t *testing.T) {
		b := newBuilder(t)
		shared := b.weight(400, 400)
		b.expect("neg mul", only(foldConstants), b.op("exp", b.weight(400, 400)), b.op("neg", shared), b.op("mul.Tensor", shared, b.input(400)))
	})
	t.Run("nothing in a branch", func(t *testing.T) {
		b := newBuilder(t)
		x, out, failing := b.input(2), b.value(tensor.Float32, []int{2}), b.value(tensor.Float32, []int{2})
		b.emit(graph.OpIf, []*graph.Value{out}, true).Blocks = []*graph.Block{
			{Outputs: []any{x}},
			{Nodes: []*graph.Node{graph.NewNode("aten::select.int", []*graph.Value{failing}, b.weight(2, 2), int64(0), int64(9))}, Outputs: []any{failing}},
		}
		b.expect("plan::if", all(""), out)
	})
}

func TestMergeDuplicates(t *testing.T) {
	b := newBuilder(t)
	x, w := b.input(3), b.weight(3)
	tied := *w
	b.expect("mul exp", only(mergeDuplicates), b.op("exp", b.op("mul.Tensor", x, w)), b.op("exp", b.op("mul.Tensor", x, &tied)))

	b = newBuilder(t)
	x = b.op("to.dtype", b.input(3), tensor.Int64)
	b.expect("to add add", only(mergeDuplicates), b.op("add.Scalar", x, 1), b.op("add.Scalar", x, 1.0))

	b = newBuilder(t)
	x = b.input(3)
	y, z := b.op("neg", x), b.op("neg", x)
	b.expect("neg neg exp relu_ exp", only(mergeDuplicates), z, b.op("exp", y), b.op("relu_", y), b.op("exp", y))

	b = newBuilder(t)
	x = b.input(3)
	assert.Equal(t, "rand_like rand_like", listing(b.rewritten(only(mergeDuplicates), b.op("rand_like", x), b.op("rand_like", x))))
}

func TestNormalize(t *testing.T) {
	b := newBuilder(t)
	x := b.op("addmm", b.weight(5), b.op("mm", b.input(2, 3), b.weight(3, 4)), b.weight(4, 5))
	x = b.op("addmm", b.weight(2, 5), b.op("matmul", x, b.input(5, 5)), b.weight(5, 5))
	b.expect("linear linear matmul addmm", only(normalize), x)

	b = newBuilder(t)
	x = b.op("convolution", b.input(1, 2, 9, 9), b.weight(2, 2, 3, 3), nil, []int{2, 1}, []int{1, 0}, []int{1, 1}, false, []int{0, 0}, 1)
	x = b.op("convolution", x, b.weight(2, 2, 3, 3), nil, []int{1, 1}, []int{0, 0}, []int{1, 1}, true, []int{0, 0}, 1)
	x = b.op("conv2d.padding", x, b.weight(2, 2, 3, 5), nil, 1, "same", []int{2, 1})
	x = b.op("conv2d.padding", x, b.weight(2, 2, 2, 2), nil, 1, "valid")
	outputs := []*graph.Value{like(x, "normed"), b.value(tensor.Float32, []int{0}), b.value(tensor.Float32, []int{0})}
	b.emit("_native_batch_norm_legit_no_training", outputs, x, nil, nil, b.weight(2), b.weightOf([]float32{1, 2}, 2), 0.1, 1e-5)
	b.expect("conv2d convolution conv2d conv2d batch_norm", only(normalize), outputs[0])
	for _, n := range b.rewritten(only(normalize), outputs[0]).Body.Nodes {
		require.NotEqual(t, "aten::conv2d.padding", n.Op)
	}
}

func TestRecognizeActivations(t *testing.T) {
	gelu := func(b *builder, x *graph.Value, coefficient float64) *graph.Value {
		half := b.op("mul.Tensor", x, 0.5)
		inner := b.op("add.Tensor", x, b.op("mul.Tensor", b.op("pow.Tensor_Scalar", x, 3.0), coefficient))
		return b.op("mul.Tensor", half, b.op("add.Tensor", b.op("tanh", b.op("mul.Tensor", inner, math.Sqrt(2/math.Pi))), 1.0))
	}
	passes := only(recognizeActivations, dropDeadCode)
	b := newBuilder(t)
	x := gelu(b, b.input(3, 50), 0.044715)
	b.expect("gelu silu", passes, b.op("mul.Tensor", b.op("sigmoid", x), x))

	b = newBuilder(t)
	b.expect("mul pow mul add mul tanh add mul", passes, gelu(b, b.input(3, 50), 0.05))

	b = newBuilder(t)
	x = b.input(5)
	gate := b.op("sigmoid", x)
	other := b.op("mul.Tensor", b.input(5), gate)
	b.op("neg_", x)
	b.expect("sigmoid mul neg_ mul", passes, other, b.op("mul.Tensor", x, gate))
}

func TestFoldBatchNorm(t *testing.T) {
	for want, build := range map[string]func(b *builder) []any{
		"conv2d": func(b *builder) []any { return []any{b.batchNorm(b.conv(b.input(2, 3, 5, 5), 4, 3), false)} },
		"linear": func(b *builder) []any { return []any{b.batchNorm(b.linear(b.input(2, 3), 4), false)} },
		"conv1d": func(b *builder) []any {
			x := b.op("conv1d", b.input(2, 4, 5), b.weight(6, 2, 3), nil, 1, 0, 1, 2)
			return []any{b.op("batch_norm", x, nil, nil, b.weight(6), b.weightOf(b.uniform(0, 1, 6), 6), false, 0.1, 0.01, false)}
		},
		// The channels are not the layer's.
		"linear batch_norm": func(b *builder) []any { return []any{b.batchNorm(b.linear(b.input(2, 4, 3), 4), false)} },
		"conv2d batch_norm": func(b *builder) []any { return []any{b.batchNorm(b.conv(b.input(2, 3, 5, 5), 4, 3), true)} },
		"linear batch_norm neg": func(b *builder) []any {
			x := b.linear(b.input(2, 3), 4)
			return []any{b.batchNorm(x, false), b.op("neg", x)}
		},
		"linear linear": func(b *builder) []any {
			x, shared := b.input(2, 3), b.weight(4, 3)
			return []any{b.batchNorm(b.op("linear", x, shared), false), b.op("linear", x, shared)}
		},
		"neg_ linear batch_norm": func(b *builder) []any {
			return []any{b.batchNorm(b.op("linear", b.input(2, 3), b.op("neg_", b.weight(4, 3))), false)}
		},
	} {
		t.Run(want, func(t *testing.T) {
			b := newBuilder(t)
			b.expect(want, only(foldBatchNorm), build(b)...)
		})
	}
}
