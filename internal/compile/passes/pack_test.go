package passes

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/plan"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
)

func exactLinears(g *graph.Graph)      { packLinears(g, tensor.AsExported) }
func exactConvolutions(g *graph.Graph) { packConvolutions(g, tensor.AsExported) }

func newKernelBuilder(t *testing.T) *builder {
	t.Helper()
	needKernels(t, tensor.AsExported)
	return newBuilder(t)
}

func TestPackLinears(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.input(2, 3)
	packed := b.linear(x, 4)
	given := b.op("linear", x, b.input(4, 3))
	state := b.op("linear", x, b.op("neg_", b.weight(4, 3)))
	wide := b.op("linear", b.op("to.dtype", x, tensor.Float64), b.op("to.dtype", b.weight(4, 3), tensor.Float64))
	b.expect("ndtorch::linear linear neg_ linear to linear", only(foldConstants, exactLinears), packed, given, state, wide)
}

func TestWeightsAreKeptOnce(t *testing.T) {
	const size = 400
	for want, build := range map[string]func(b *builder, x, w *graph.Value) any{
		"ndtorch::linear ndtorch::linear": func(b *builder, x, w *graph.Value) any { return b.op("linear", b.op("linear", x, w), w) },
		"ndtorch::embedding ndtorch::linear": func(b *builder, _, w *graph.Value) any {
			ids := b.inputOf(ndarray.FromSlice(b.m, []int32{0, size - 1, 70, 7}, 2, 2))
			return b.op("linear", b.op("embedding", w, ids), w)
		},
		"linear mul_ sum": func(b *builder, x, w *graph.Value) any {
			return b.op("sum", b.op("mul.Tensor", b.op("linear", x, w), b.op("select.int", w, 0, 1)))
		},
	} {
		t.Run(want, func(t *testing.T) {
			b := newKernelBuilder(t)
			out := build(b, b.input(2, size), b.weight(size, size))
			b.expect(want, all(""), out)

			before := native.MemoryInUse().Live
			p, err := plan.Lower(b.rewritten(all(""), out))
			require.NoError(t, err)
			defer p.Close()
			assert.InEpsilon(t, 4*size*size, native.MemoryInUse().Live-before, 0.05)
		})
	}
}

func TestPackConvolutionsChoosesAMethod(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.input(1, 32, 10, 10)
	small := b.op("conv2d", x, b.weight(32, 32, 3, 3), nil, 2)
	outputs := []any{
		b.conv(x, 32, 3), b.conv(x, 8, 3), b.conv(small, 32, 3),
		b.op("conv2d", x, b.weight(32, 1, 3, 3), nil, 1, 0, 1, 32),
		b.op("conv2d", x, b.weight(32, 8, 3, 3), nil, 1, 0, 1, 4),
	}
	b.expect(strings.Repeat("ndtorch::convolution ", 5)+"conv2d", only(exactConvolutions), outputs...)
	var methods []any
	for _, n := range b.rewritten(only(exactConvolutions), outputs...).Init {
		methods = append(methods, n.Arg("method"))
	}
	assert.Equal(t, []any{direct, winograd, direct, direct, depthwise}, methods)
}

func TestChannelsLastShieldsWhatSeesStrides(t *testing.T) {
	for want, use := range map[string]func(b *builder, x *graph.Value) []any{
		"relu as_strided": func(b *builder, x *graph.Value) []any {
			return []any{b.op("as_strided", b.op("relu", x), []int{5}, []int{3})}
		},
		"flatten neg_": func(b *builder, x *graph.Value) []any { return []any{x, b.op("neg_", b.op("flatten.using_ints", x))} },
		"view":         func(b *builder, x *graph.Value) []any { return []any{b.op("view.dtype", x, tensor.Float64)} },
	} {
		t.Run(want, func(t *testing.T) {
			b := newKernelBuilder(t)
			outputs := use(b, b.conv(b.conv(b.input(2, 3, 4, 4), 4, 3), 4, 1))
			assert.Equal(t, "ndtorch::convolution ndtorch::convolution clone "+want, b.check(1e-4, only(channelsLast, exactConvolutions), outputs...))
			b.expect("conv2d conv2d "+want, only(exactConvolutions), outputs...)
		})
	}
	t.Run("exported with the channels last", func(t *testing.T) {
		b := newKernelBuilder(t)
		x := b.conv(b.op("permute", b.input(2, 4, 4, 3), []int{0, 3, 1, 2}), 4, 3)
		b.expect("permute conv2d as_strided", only(channelsLast, exactConvolutions), b.op("as_strided", x, []int{5}, []int{3}))
	})
}

func TestRestoreStrides(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.op("relu", b.conv(b.input(2, 3, 4, 4), 4, 3))
	outputs := []any{b.op("view", b.linear(b.op("view", x, []int{2, 64}), 6), []int{12}), b.op("group_norm", x, 2), x}
	b.expect("ndtorch::convolution relu reshape linear view contiguous group_norm contiguous", only(exactConvolutions, restoreStrides), outputs...)
	results, err := b.run(b.rewritten(all(""), outputs...), 1)
	require.NoError(t, err)
	assert.True(t, (*core.Array)(results[2]).Contiguous())
}

func TestReplacePoolingOnlyAfterOurConvolutions(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.input(2, 3, 6, 6)
	b.expect("max_pool2d ndtorch::convolution ndtorch::max_pool2d", only(exactConvolutions, replacePooling),
		b.op("max_pool2d", b.conv(b.op("max_pool2d", x, 2), 4, 3), 2))
}

func TestReplaceAttentionSharesTheMask(t *testing.T) {
	b := newKernelBuilder(t)
	x, mask := b.input(2, 3, 5, 4), b.inputOf(ndarray.FromSlice(b.m, []bool{true, false, true, true, false}, 1, 5))
	for range 2 {
		x = b.op("scaled_dot_product_attention", x, x, x, mask)
	}
	b.expect("where ndtorch::attention ndtorch::attention", only(replaceAttention, mergeDuplicates), x)

	b = newKernelBuilder(t)
	x = b.input(2, 3, 5, 4)
	g := b.rewritten(only(replaceAttention), b.op("scaled_dot_product_attention", x, x, x, nil, 0.5))
	assert.Equal(t, "scaled_dot_product_attention", listing(g))
}

func TestFuseResiduals(t *testing.T) {
	for want, build := range map[string]func(b *builder, x *graph.Value) []any{
		"exp ndtorch::linear": func(b *builder, x *graph.Value) []any {
			y := b.linear(x, 4)
			return []any{b.op("add.Tensor", b.op("exp", x), y)}
		},
		"ndtorch::linear add": func(b *builder, x *graph.Value) []any {
			return []any{b.op("add.Tensor", b.linear(x, 4), b.input(3, 4, 4))}
		},
		"ndtorch::linear add neg": func(b *builder, x *graph.Value) []any {
			y := b.linear(x, 4)
			return []any{b.op("add.Tensor", y, x), b.op("neg", y)}
		},
		"ndtorch::linear relu_ add": func(b *builder, x *graph.Value) []any {
			return []any{b.op("add.Tensor", b.linear(x, 4), b.op("relu_", x))}
		},
		"t ndtorch::linear add as_strided": func(b *builder, x *graph.Value) []any {
			return []any{b.op("as_strided", b.op("add.Tensor", b.op("t", x), b.linear(x, 4)), []int{5}, []int{3})}
		},
		"ndtorch::linear add add": func(b *builder, x *graph.Value) []any {
			return []any{b.op("add.Tensor", b.op("add.Tensor", b.linear(x, 4), x, 2), x)}
		},
	} {
		t.Run(want, func(t *testing.T) {
			b := newKernelBuilder(t)
			b.expect(want, only(exactLinears, fuseResiduals), build(b, b.input(4, 4))...)
		})
	}
}

func TestConvolutionOverwritesAResidualThatIsDone(t *testing.T) {
	for _, size := range []int{1, 3, 5} { // Direct, Winograd, and direct in several parts.
		b := newKernelBuilder(t)
		x := b.conv(b.input(2, 3, 10, 10), 32, 1)
		y := b.op("add.Tensor", b.conv(b.conv(x, 32, 1), 32, size), x)
		own := b.op("add.Tensor", b.conv(y, 32, size), y)
		kept := b.op("add.Tensor", b.conv(b.conv(own, 32, 1), 32, size), own)
		listed := b.check(rounding, all(""), b.op("sub.Tensor", kept, own))
		assert.Equal(t, "convolution convolution convolution_ convolution_ convolution convolution sub_ contiguous", strings.ReplaceAll(listed, "ndtorch::", ""))
	}
}

func TestFuseActivationsOnlyOfAResultWithOneUse(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.linear(b.op("silu", b.op("relu", b.linear(b.input(2, 3), 4))), 4)
	b.expect("ndtorch::linear silu ndtorch::linear relu", only(exactLinears, fuseActivations), x, b.op("relu", x))
}

func TestMergeProjections(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.input(2, 7, 5)
	q := b.op("view", b.linear(x, 70), []int{-1})
	b.expect("ndtorch::linears plan::unpack view", only(exactLinears, mergeProjections), q, b.linear(x, 3), b.linear(x, 130))

	b = newKernelBuilder(t)
	x = b.input(2, 5)
	b.expect("ndtorch::linear neg_ ndtorch::linear", only(exactLinears, mergeProjections), b.linear(x, 3), b.op("neg_", x), b.linear(x, 3))
}

func TestPrecisionAppliesWithoutOptimization(t *testing.T) {
	needKernels(t, tensor.InInt8)
	b := newBuilder(t)
	out := b.op("relu", b.linear(b.input(2, 64), 8))
	passes := pipeline(program.Options{Precision: tensor.InInt8, Unoptimized: true})
	assert.Equal(t, "ndtorch::linear relu", b.check(0.03, passes, out))
	assert.True(t, reduced(b.rewritten(passes, out)))
	b.expect("linear relu", pipeline(program.Options{Unoptimized: true}), out)
}

func TestLayerTiedToATableKeepsItsPrecision(t *testing.T) {
	needKernels(t, tensor.InInt8)
	b := newBuilder(t)
	table := b.weight(50, 64)
	out := b.op("linear", b.op("embedding", table, b.inputOf(ndarray.FromSlice(b.m, []int64{3, 49}))), table)
	b.expect("ndtorch::embedding ndtorch::linear", all(tensor.InInt8), out)
}

func TestPrecisionThatAppliesToNothingIsLogged(t *testing.T) {
	needKernels(t, tensor.InInt8)
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))

	b := newBuilder(t)
	require.NoError(t, Run(b.rewritten(nil, b.linear(b.input(2, 4), 8)), program.Options{Precision: tensor.InInt8}))
	assert.Contains(t, log.String(), "runs as exported")
}

func TestCPUWithoutKernelsUsesPlainOperators(t *testing.T) {
	if !testenv.Child(t, "ATEN_CPU_CAPABILITY=default") {
		return
	}
	b := newBuilder(t)
	out := b.linear(b.op("relu", b.batchNorm(b.conv(b.input(1, 3, 4, 4), 4, 3), false)), 2)
	b.expect("conv2d relu_ linear", all(""), out)
	assert.ErrorContains(t, Run(b.rewritten(nil, out), program.Options{Precision: tensor.InBFloat16}), "needs an x86-64 CPU with AVX-512 BF16")
	assert.ErrorContains(t, Run(b.rewritten(nil, out), program.Options{Precision: tensor.InInt8}), "needs an x86-64 CPU with AVX2")
}
