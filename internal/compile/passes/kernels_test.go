package passes

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/method"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
)

var tolerances = map[tensor.Precision]float64{tensor.AsExported: rounding, tensor.InBFloat16: 0.01, tensor.InInt8: 0.04}

// kernelChecks compare our kernels with ATen's.
var kernelChecks = map[string]func(*testing.T){
	"linear":      eachPrecision(checkLinear),
	"convolution": eachPrecision(checkConvolution),
	"transposed":  eachPrecision(checkTransposed),
	"gains":       eachPrecision(checkGains),
	"chains":      checkChains,
	"integers":    inWays(checkDirectInIntegers, direct8, direct16),
	"unfolded":    checkUnfolded,
	"terms":       inWays(checkWinogradInIntegers, winograd8, winograd16),
	"overflow":    checkSumsOfShortsDoNotOverflow,
	"odd pixels":  inWays(checkOddPixelsStayInTheirWindows, waysFor3By3...),
	"odd units":   inWays(checkChannelsMayHaveAnyUnits, waysFor3By3...),
	"taps":        checkTheTapsOfAChannelMakeUpForEachOther,
	"recurrence":  eachPrecision(checkRecurrence),
	"narrow":      checkNarrowLayers,
	"pooling":     checkPooling,
	"resizing":    checkResizing,
	"norms":       checkNorms,
	"formulas":    checkFormulas,
	"copies":      checkCopies,
	"denormals":   checkDenormalWeights,
	"attention":   eachPrecision(checkAttention),
	"activations": checkActivations,
	"not finite":  checkNotFinite,
	"huge values": checkHugeValuesStayInTheirWindows,
	"a bad row":   eachPrecision(checkBadRowSpoilsNoOther),
	"rows apart":  eachPrecision(checkRowsAreIndependent),
}

func TestKernels(t *testing.T) {
	needKernels(t, tensor.AsExported)
	for name, check := range kernelChecks {
		t.Run(name, check)
	}
}

func TestKernelsForAVX2(t *testing.T) {
	needKernels(t, tensor.AsExported)
	if testenv.ChildWithCapability(t, "avx2") {
		require.False(t, native.HasKernels(tensor.InBFloat16))
		TestKernels(t)
	}
}

// eachPrecision returns a test that has a subtest for each precision, and skips those that this CPU lacks.
func eachPrecision(test func(*testing.T, tensor.Precision)) func(*testing.T) {
	return func(t *testing.T) {
		for _, precision := range []tensor.Precision{tensor.AsExported, tensor.InBFloat16, tensor.InInt8} {
			t.Run(cmp.Or(string(precision), "float32"), func(t *testing.T) {
				needKernels(t, precision)
				test(t, precision)
			})
		}
	}
}

func pick[T any](b *builder, choices ...T) T { return choices[b.rand.IntN(len(choices))] }

// seeded runs a test on many builders, each with other random numbers.
func seeded(t *testing.T, count int, test func(b *builder)) {
	for seed := range count {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			b := newBuilder(t)
			b.seed(uint64(seed))
			test(b)
		})
	}
}

// finish may add a residual and an activation, as a layer's kernel can.
func (b *builder) finish(y value) value {
	if pick(b, true, false) {
		y = y.Add(b.input(shapeOf(y)...))
	}
	return pick(b, func(y value) value { return y }, value.ReLU, value.GELU, value.SiLU)(y)
}

func checkLinear(t *testing.T, precision tensor.Precision) {
	seeded(t, 60, func(b *builder) {
		shape := append(pick(b, []int{}, []int{0}, []int{1}, []int{2, 2}, []int{5}, []int{13}, []int{3, 83}), pick(b, 1, 7, 33, 64, 515, 1100))
		out := b.finish(b.linear(b.input(shape...), pick(b, 1, 8, 17, 48, 64, 100, 129)))
		if precision != tensor.AsExported && elements(shapeOf(out)) == 1 {
			b.terms = 1 // Rounding the operands costs as much when a lone sum happens to cancel.
		}
		require.Equal(b.t, opLinear, strings.TrimSuffix(b.check(tolerances[precision], all(precision), out), " ndtorch::contiguous"))
	})
}

func checkActivations(t *testing.T) {
	values := []float32{0, 1e-30, -1e-30, 1e30, -1e30, 100, -100, 1e-40, -1e-40, float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1))}
	for x := -12.0; x < 12; x += 1.0 / 64 {
		values = append(values, float32(x))
	}
	for _, call := range [][]any{{"relu"}, {"relu6"}, {"hardtanh", -0.5, 2}, {"gelu"}, {"gelu", "tanh"}, {"silu"}, {"hardswish"},
		{"hardsigmoid"}, {"sigmoid"}, {"tanh"}, {"leaky_relu", 0.1}, {"clamp", nil, 3}, {"round"}} {
		b := newBuilder(t)
		x := build.Linear{Weight: b.weightOf([]float32{1}, 1, 1)}.Apply(b.inputOf(ndarray.FromSlice(b.m, values, len(values), 1)))
		out := b.same(call[0].(string), x, call[1:]...)
		require.NoError(t, b.checkTypes())
		// In float32, what ATen's GELU makes of an infinity depends on the CPU.
		want, err := b.run(b.graph(b.same(call[0].(string), x.To(tensor.Float64), call[1:]...)), 1)
		require.NoError(t, err)
		g := b.rewritten(all(""), out)
		require.Equal(t, opLinear, listing(g))
		got, err := b.run(g, 1)
		require.NoError(t, err)
		have := b.numbers(got[0])
		for i, y := range b.numbers(want[0]) {
			switch x := float64(values[i]); {
			case math.IsInf(y, 0):
				require.Equal(t, y, have[i], "%v of %v", call, x)
			case math.Abs(x) < 1e-20:
				require.InDelta(t, y, have[i], 1e-4*math.Abs(y), "%v of %v", call, x)
			default:
				require.InDelta(t, y, have[i], 1e-6*max(1, math.Abs(y)), "%v of %v", call, x)
			}
		}
	}
}

// spoiled returns an input of two rows, the first of which has one odd number.
func (b *builder) spoiled(odd float64) value {
	data := b.uniform(-1, 1, 2, 32, 10, 10)
	data[1234] = float32(odd)
	return b.inputOf(ndarray.FromSlice(b.m, data, 2, 32, 10, 10))
}

var notFinite = []float64{math.NaN(), math.Inf(1), math.Inf(-1)}

func checkNotFinite(t *testing.T) {
	for _, odd := range notFinite {
		b := newBuilder(t)
		x := b.spoiled(odd)
		pooled := build.MaxPool{Size: []int{3}}.Apply(b.conv(x, 20, 1))
		perChannel := build.Conv{Weight: b.weight(32, 1, 3, 3), Padding: []int{1}, Groups: 32}.Apply(x)
		b.check(rounding, all(""), b.conv(x, 32, 3).ReLU(), b.linear(x, 20).ReLU(), pooled, perChannel)
	}
}

// Only the weights count as zeros, and only inside their own layers.
func checkDenormalWeights(t *testing.T) {
	b := newBuilder(t)
	tiny := func(shape ...int) value { return b.weightOf(b.uniform(1e-39, 2e-39, shape...), shape...) }
	x := b.input(1, 16, 24, 24).Scale(1e30)
	outputs := []value{
		build.Linear{Weight: tiny(16, 24)}.Apply(x), build.Conv{Weight: tiny(16, 16, 1, 1)}.Apply(x),
		build.Conv{Weight: tiny(16, 16, 3, 3)}.Apply(x), build.Conv{Weight: tiny(16, 1, 3, 3), Groups: 16}.Apply(x),
		b.input(40).Scale(1e-39),
	}
	results, err := b.run(b.rewritten(all(""), outputs...), 1)
	require.NoError(t, err)
	for i, result := range results {
		numbers := b.numbers(result)
		assert.Equal(t, i < 4, slices.Min(numbers) == 0 && slices.Max(numbers) == 0, outputs[i])
	}
}

func checkBadRowSpoilsNoOther(t *testing.T, precision tensor.Precision) {
	for _, odd := range notFinite {
		b := newBuilder(t)
		out := b.linear(b.spoiled(odd).View(2, -1), 200)
		results, err := b.run(b.rewritten(all(precision), out), 1)
		require.NoError(t, err)
		for i, y := range b.numbers(results[0]) {
			require.Equal(t, i < 200, math.IsNaN(y) || math.IsInf(y, 0), "%q, element %d", precision, i)
		}
	}
}

func checkRowsAreIndependent(t *testing.T, precision tensor.Precision) {
	b := newBuilder(t)
	out := b.linear(b.conv(b.conv(b.conv(b.input(7, 32, 10, 10), 96, 3), 96, 1), 8, 3).Flatten(1), 70)
	batch, err := b.run(b.rewritten(all(precision), out), 1)
	require.NoError(t, err)
	b.inputs[0] = b.inputs[0].Slice(0, 5, 6)
	alone, err := b.run(b.rewritten(all(precision), out), 1)
	require.NoError(t, err)
	assert.Equal(t, b.numbers(batch[0].Slice(0, 5, 6)), b.numbers(alone[0]), precision)
}

func TestKernelsGiveTheSameBitsOnAnyNumberOfThreads(t *testing.T) {
	if testenv.InChild(t) {
		b := newBuilder(t)
		x := build.MaxPool{Size: []int{2}}.Apply(b.conv(b.conv(b.input(2, 32, 40, 40), 70, 3), 16, 3))
		x = build.Conv{Weight: b.weight(16, 1, 7, 7), Padding: []int{3}, Groups: 16}.Apply(x)
		x = b.same("group_norm", x, 4).SiLU().Mul(x.Sigmoid())
		x = build.Attention{}.Apply(b.linear(x, 200), b.linear(x, 200), x)
		mobile := b.depthwise(b.conv(b.invertedResidual(b.input(1, 24, 50, 50)), 400, 3), 3, 7)
		mobile = b.conv(b.depthwise(mobile, 5, 1), 40, 3)
		results := fmt.Append(nil, b.results(all(""), x), b.results(all(""), mobile), b.results(direct8.passes(), mobile))
		plain := b.conv(b.conv(b.input(1, 32, 50, 50), 130, 3), 70, 3)
		for _, w := range waysFor3By3 {
			results = fmt.Append(results, b.results(w.passes(), plain))
		}
		digest := sha256.Sum256(results)
		fmt.Printf("digest %x\n", digest)
		return
	}
	needKernels(t, tensor.AsExported)
	digest := func(threads string) string {
		out, err := testenv.ChildCommand(t, "NDTORCH_WORKERS=1", "NDTORCH_INTRA_OP_THREADS="+threads).CombinedOutput()
		require.NoError(t, err, "%s", out)
		return regexp.MustCompile(`digest \w+`).FindString(string(out))
	}
	one := digest("1")
	require.NotEmpty(t, one)
	assert.Equal(t, one, digest("3"))
}

// A model file names any operator it likes, and says what it likes about shapes.
func TestKernelsRefuseArgumentsThatDoNotFit(t *testing.T) {
	b := newKernelBuilder(t)
	pack := func(op string, operands ...any) *graph.Value {
		packed := &graph.Value{Kind: graph.Opaque}
		b.Node(op, []*graph.Value{packed}, operands...)
		return packed
	}
	linear, conv := pack(opPackLinear, b.weight(4, 3), nil, "float32"), pack(opPackConvolution, b.weight(4, 3, 3, 3), nil, 1, 0, 1, method.Direct, "float32")
	image := b.input(1, 3, 4, 4)
	for want, call := range map[string][]any{
		"3 inputs cannot take the shape [2, 5]": {opLinear, b.input(2, 5), linear},
		"packed for another operator":           {opLinear, b.input(2, 3), conv},
		"expanded size":                         {opLinear, b.input(2, 3), linear, b.input(2, 5)},
		"Float but found Double":                {opLinear, b.inputOf(b.m.Ones(ndarray.Float64, 3)), linear},
		"unknown activation":                    {opLinear, b.input(3), linear, nil, "swoosh"},
		"3 input channels cannot take":          {opConvolution, b.input(1, 2, 4, 4), conv},
		"too small for a 3 x 3 kernel":          {opConvolution, b.input(1, 3, 2, 4), conv},
		"expected 3 or 4 dimensions":            {opConvolution, b.input(3, 4), conv},
		"expected two numbers from 1":           {opPool, image, 2, 0, 0, 1, false, "max"},
		"unknown pooling":                       {opPool, image, 2, 1, 0, 1, false, "median"},
		"cannot resize":                         {opResize, image, []int{0, 3}, false, "nearest", true},
		"does not make 2 groups":                {opGroupNorm, image, 2, nil, nil, 1e-5},
		"has no operand 1":                      {opFormula, image, []value{}, []any{"add"}, []int{0, 1}, []any{0.0, 0.0}},
		"cannot join the shapes":                {opCat, []value{image, b.input(1, 3, 4, 5)}, 1, true},
		"cannot take gates":                     {opRecurrence, b.input(2, 1, 4), linear, b.input(1, 3), nil, false, false},
		"4 keys but 5 values":                   {opAttention, image, image, b.input(1, 3, 5, 4), nil, false, nil},
		"index out of range":                    {opEmbedding, linear, b.inputOf(ndarray.FromSlice(b.m, []int64{-1}))},
		"do not make a chain":                   {opPackChain, conv, conv},
		"only for convolutions":                 {opPackLinear, b.weight(4, 3), nil, "pixel8"},
		"not for convolutions with float":       {opPackConvolution, b.weight(4, 3, 1, 1), nil, 1, 0, 1, method.Direct, "int8"},
		"unfolded does not suit":                {opPackConvolution, b.weight(4, 3, 60, 60), nil, 1, 0, 1, method.Unfolded, "pixel16"},
		"winograd4 does not suit":               {opPackConvolution, b.weight(4, 1025, 3, 3), nil, 1, 0, 1, method.Winograd4, "pixel16"},
		"does not suit these weights":           {opPackConvolution, b.weight(4, 3, 1, 1), nil, 1, 0, 1, method.Winograd2, "float32"},
	} {
		before := *b.Builder
		out := &graph.Value{}
		if call[0] == opRecurrence {
			out.Kind = graph.List
		}
		b.Node(call[0].(string), []*graph.Value{out}, call[1:]...)
		_, err := b.run(b.graph(), 1)
		*b.Builder = before
		assert.ErrorContains(t, err, want)
	}
}
