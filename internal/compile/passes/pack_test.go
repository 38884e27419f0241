package passes

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/method"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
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
	given := build.Linear{Weight: b.input(4, 3)}.Apply(x)
	state := build.Linear{Weight: b.weight(4, 3).InPlace().Neg()}.Apply(x)
	wide := build.Linear{Weight: b.weight(4, 3).To(tensor.Float64)}.Apply(x.To(tensor.Float64))
	shifted := build.Linear{Weight: b.weight(4, 3), Bias: b.input(4)}.Apply(x)
	b.expect("ndtorch::linear linear neg_ linear to linear ndtorch::linear", only(foldConstants, exactLinears), packed, given, state, wide, shifted)
}

func TestWeightsAreKeptOnce(t *testing.T) {
	const size = 400
	for want, write := range map[string]func(b *builder, x, w value) value{
		"ndtorch::linear ndtorch::linear": func(b *builder, x, w value) value {
			return build.Linear{Weight: w}.Apply(build.Linear{Weight: w}.Apply(x))
		},
		"ndtorch::embedding ndtorch::linear": func(b *builder, _, w value) value {
			ids := b.inputOf(ndarray.FromSlice(b.m, []int32{0, size - 1, 70, 7}, 2, 2))
			return build.Linear{Weight: w}.Apply(build.Embedding{Weight: w}.Apply(ids))
		},
		"linear ndtorch::formula_ sum ndtorch::contiguous": func(b *builder, x, w value) value {
			return b.floats("sum", nil, build.Linear{Weight: w}.Apply(x).Mul(w.Select(0, 1)))
		},
	} {
		t.Run(want, func(t *testing.T) {
			b := newKernelBuilder(t)
			out := write(b, b.input(2, size), b.weight(size, size))
			b.expect(want, all(""), out)

			before := native.MemoryInUse().Live
			_, err := b.run(b.rewritten(all(""), out), 0)
			require.NoError(t, err)
			assert.InEpsilon(t, 4*size*size, native.MemoryInUse().Live-before, 0.05)
		})
	}
}

func TestPackConvolutionsGivesEachItsMethod(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.input(1, 32, 24, 24)
	outputs := []value{
		b.conv(x, 32, 3), b.conv(x, 8, 1),
		build.Conv{Weight: b.weight(32, 1, 3, 3), Groups: 32}.Apply(x),
		build.Conv{Weight: b.weight(64, 1, 3, 3), Groups: 32}.Apply(x),
	}
	b.expect(strings.Repeat("ndtorch::convolution ", 3)+"conv2d", only(exactConvolutions), outputs...)
	var methods []any
	for _, n := range b.rewritten(only(exactConvolutions), outputs...).Init {
		methods = append(methods, n.Arg("method"))
	}
	assert.Equal(t, []any{method.Winograd4, method.Direct, method.Depthwise}, methods)
}

func TestPackConvolutionsAbsorbsAPadOfZeros(t *testing.T) {
	for name, c := range map[string]struct {
		operands []any
		shape    []int
		absorbed bool
	}{
		"uneven":        {[]any{[]int{0, 1, 2, 0}}, []int{2, 4, 8, 7}, true},
		"across only":   {[]any{[]int{3, 3}, "constant", 0.0}, []int{2, 4, 6, 12}, true},
		"with ones":     {[]any{[]int{1, 1}, "constant", 1.0}, []int{2, 4, 6, 8}, false},
		"reflected":     {[]any{[]int{1, 1, 1, 1}, "reflect"}, []int{2, 4, 8, 8}, false},
		"that crops":    {[]any{[]int{-1, 1}}, []int{2, 4, 6, 6}, false},
		"with channels": {[]any{[]int{0, 0, 0, 0, 1, 0}}, []int{2, 5, 6, 6}, false},
	} {
		t.Run(name, func(t *testing.T) {
			b := newKernelBuilder(t)
			x := b.floats("pad", c.shape, append([]any{b.input(2, 4, 6, 6)}, c.operands...)...)
			out := build.Conv{Weight: b.weight(8, c.shape[1], 3, 3), Stride: []int{2}, Padding: []int{1}}.Apply(x)
			assert.Equal(t, c.absorbed, b.check(rounding, only(exactConvolutions, dropDeadCode), out) == opConvolution)
		})
	}
}

func TestWeightsOfAnyFloatTypeArePacked(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Float16, tensor.BFloat16, tensor.Float64} {
		b := newKernelBuilder(t)
		stored := func(shape ...int) value { return b.weight(shape...).To(dtype).To(tensor.Float32) }
		x := build.Conv{Weight: stored(8, 8, 3, 3)}.Apply(b.input(1, 8, 3, 102))
		b.expect("ndtorch::convolution ndtorch::linear", all(""), build.Linear{Weight: stored(30, 100)}.Apply(x))
	}
}

func TestOrderLoadingFinishesOneLayerAtATime(t *testing.T) {
	b := newKernelBuilder(t)
	out := build.Linear{Weight: b.weight(4, 4).Exp()}.Apply(build.Linear{Weight: b.weight(4, 4).Neg()}.Apply(b.input(2, 4)))
	passes := only(foldConstants, exactLinears, orderLoading)
	b.expect("ndtorch::linear ndtorch::linear", passes, out)
	assert.Equal(t, "neg ndtorch::pack_linear exp ndtorch::pack_linear", listing(&graph.Graph{Body: &graph.Block{Nodes: b.rewritten(passes, out).Init}}))
}

func TestChannelsLastShieldsWhatSeesStrides(t *testing.T) {
	for want, use := range map[string]func(b *builder, x value) []value{
		"relu as_strided": func(b *builder, x value) []value {
			return []value{b.strided(x.ReLU())}
		},
		"flatten neg_": func(b *builder, x value) []value { return []value{x, x.Flatten(0).InPlace().Neg()} },
		"view": func(b *builder, x value) []value {
			return []value{b.Op("view.dtype", tensor.Float64, sym.Ints(2, 4, 4, 2), x, tensor.Float64)}
		},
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
		x := b.conv(b.input(2, 4, 4, 3).Permute(0, 3, 1, 2), 4, 3)
		b.expect("permute conv2d as_strided", only(channelsLast, exactConvolutions), b.strided(x))
	})
}

func TestRestoreStrides(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.conv(b.input(2, 3, 4, 4), 4, 3).ReLU()
	outputs := []value{b.linear(x.View(2, 64), 6).View(12), b.same("group_norm", x, 2), x}
	b.expect("ndtorch::convolution relu reshape linear view contiguous group_norm contiguous", only(exactConvolutions, restoreStrides), outputs...)
	results, err := b.run(b.rewritten(all(""), outputs...), 1)
	require.NoError(t, err)
	assert.True(t, contiguous(results[2]))
}

func TestFuseResiduals(t *testing.T) {
	for want, write := range map[string]func(b *builder, x value) []value{
		"exp ndtorch::linear": func(b *builder, x value) []value {
			y := b.linear(x, 4)
			return []value{x.Exp().Add(y)}
		},
		"ndtorch::linear add": func(b *builder, x value) []value {
			return []value{b.linear(x, 4).Add(b.input(3, 4, 4))}
		},
		"ndtorch::linear": func(b *builder, x value) []value { return []value{b.linear(x, 4).Add(b.input(4))} },
		"ndtorch::linear add neg": func(b *builder, x value) []value {
			y := b.linear(x, 4)
			return []value{y.Add(x), y.Neg()}
		},
		"ndtorch::linear relu_ add": func(b *builder, x value) []value {
			return []value{b.linear(x, 4).Add(x.InPlace().ReLU())}
		},
		"t ndtorch::linear add as_strided": func(b *builder, x value) []value {
			return []value{b.strided(b.transposed(x).Add(b.linear(x, 4)))}
		},
		"ndtorch::linear add add": func(b *builder, x value) []value {
			return []value{b.same("add.Tensor", b.linear(x, 4), x, 2).Add(x)}
		},
	} {
		t.Run(want, func(t *testing.T) {
			b := newKernelBuilder(t)
			b.expect(want, only(exactLinears, fuseResiduals), write(b, b.input(4, 4))...)
		})
	}
}

func TestConvolutionOverwritesAResidualThatIsDone(t *testing.T) {
	for _, size := range []int{1, 3, 5} { // Direct, Winograd, and direct in several parts.
		b := newKernelBuilder(t)
		x := b.conv(b.input(2, 3, 10, 10), 32, 1)
		y := b.conv(b.conv(x, 32, 1), 32, size).Add(x)
		own := b.conv(y, 32, size).Add(y)
		kept := b.conv(b.conv(own, 32, 1), 32, size).Add(own)
		listed := b.check(rounding, all(""), kept.Sub(own))
		assert.Equal(t, "convolution convolution convolution_ convolution_ convolution convolution formula_ contiguous", strings.ReplaceAll(listed, "ndtorch::", ""))
	}
}

func TestFuseActivationsOnlyOfAResultWithOneUse(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.linear(b.linear(b.input(2, 3), 4).ReLU().SiLU(), 4)
	b.expect("ndtorch::linear silu ndtorch::linear relu", only(exactLinears, fuseActivations), x, x.ReLU())

	b = newKernelBuilder(t)
	x = b.same("group_norm", b.conv(b.input(2, 3, 4, 4), 6, 1), 2).SiLU()
	b.expect("ndtorch::convolution ndtorch::group_norm", only(exactConvolutions, replaceNorms, fuseActivations), x)
}

func TestFuseMaxima(t *testing.T) {
	for _, outputs := range []int{70, 768, 1601} { // in part of a block, in one, and in several
		b := newKernelBuilder(t)
		texts := build.Texts{Lengths: b.Constant("lengths", []float32{1, 30, 6}, 3).To(tensor.Int64)}
		most := texts.Largest(b.linear(b.input(37, 40), outputs))
		assert.Contains(t, b.check(1e-5, all(tensor.AsExported), most), opLinearMaxima)
		for _, precision := range []tensor.Precision{tensor.InBFloat16, tensor.InInt8, tensor.InInt4} {
			if native.HasKernels(precision) {
				packed := only(func(g *graph.Graph) { roundWeights(g, precision) }, func(g *graph.Graph) { packLinears(g, precision) })
				assert.NoError(t, b.compare(0, b.rewritten(packed, most), b.rewritten(append(packed, fuseMaxima), most)), precision)
			}
		}
	}

	b := newKernelBuilder(t)
	all, texts := b.linear(b.input(3, 40), 70), build.Texts{Lengths: b.Constant("lengths", []float32{1, 2}, 2).To(tensor.Int64)}
	assert.NotContains(t, b.check(1e-5, only(exactLinears, fuseMaxima), all, texts.Largest(all)), opLinearMaxima)
}

func TestMergeProjections(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.input(2, 7, 5)
	q := b.linear(x, 70).View(-1)
	b.expect("ndtorch::linears plan::unpack view", only(exactLinears, mergeProjections), q, b.linear(x, 3), b.linear(x, 130))

	b = newKernelBuilder(t)
	x = b.input(2, 5)
	b.expect("ndtorch::linear neg_ ndtorch::linear", only(exactLinears, mergeProjections), b.linear(x, 3), x.InPlace().Neg(), b.linear(x, 3))
}

func TestPrecisionAppliesWithoutOptimization(t *testing.T) {
	needKernels(t, tensor.InInt8)
	b := newBuilder(t)
	out := b.linear(b.input(2, 64), 200).ReLU()
	passes := pipeline(program.Options{Precision: tensor.InInt8, Unoptimized: true})
	assert.Equal(t, "ndtorch::linear relu", b.check(0.03, passes, out))
	assert.True(t, reduced(b.rewritten(passes, out)))
	b.expect("linear relu", pipeline(program.Options{Unoptimized: true}), out)
}

func TestLayerTiedToATableKeepsItsPrecision(t *testing.T) {
	needKernels(t, tensor.InInt8)
	b := newBuilder(t)
	table := b.weight(50, 64)
	out := build.Linear{Weight: table}.Apply(build.Embedding{Weight: table}.Apply(b.inputOf(ndarray.FromSlice(b.m, []int64{3, 49}))))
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
	if !testenv.ChildWithCapability(t, "default") {
		return
	}
	b := newBuilder(t)
	out := b.linear(b.batchNorm(b.conv(b.input(1, 3, 4, 4), 4, 3), false).ReLU(), 2)
	b.expect("conv2d relu_ linear", all(""), out)
	assert.ErrorContains(t, Run(b.rewritten(nil, out), program.Options{Precision: tensor.InBFloat16}), "needs an x86-64 CPU with AVX-512 BF16")
	assert.ErrorContains(t, Run(b.rewritten(nil, out), program.Options{Precision: tensor.InInt8}), "needs an x86-64 CPU with AVX2")
}
