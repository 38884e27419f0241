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
	"github.com/ndtorch/ndtorch/internal/compile/sym"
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
	"pooling":     checkPooling,
	"attention":   checkAttention,
	"activations": checkActivations,
	"not finite":  checkNotFinite,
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
	if testenv.Child(t, "ATEN_CPU_CAPABILITY=avx2") {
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
	return pick(b, func(y value) value { return y }, value.ReLU, value.GELU)(y)
}

func checkLinear(t *testing.T, precision tensor.Precision) {
	seeded(t, 60, func(b *builder) {
		shape := append(pick(b, []int{}, []int{0}, []int{1}, []int{2, 2}, []int{5}, []int{13}, []int{3, 83}), pick(b, 1, 7, 33, 64, 515, 1100))
		out := b.finish(b.linear(b.input(shape...), pick(b, 1, 8, 17, 48, 64, 100, 129)))
		if precision != tensor.AsExported && elements(shapeOf(out)) == 1 {
			b.terms = 1 // Rounding the operands costs as much when a lone sum happens to cancel.
		}
		require.Equal(b.t, opLinear, strings.TrimSuffix(b.check(tolerances[precision], all(precision), out), " contiguous"))
	})
}

func checkConvolution(t *testing.T, precision tensor.Precision) {
	seeded(t, 90, func(b *builder) {
		inputs, outputs, groups := pick(b, 1, 3, 8, 33, 181), pick(b, 1, 20, 35, 70), 1
		two := func(choices ...int) []int { return []int{pick(b, choices...), pick(b, choices...)} }
		image, size, stride, padding, dilation := two(9, 12, 15), two(1, 2, 3, 5), two(1, 1, 2, 3), two(0, 1, 3), two(1, 1, 2)
		switch pick(b, direct, winograd, depthwise, "one dimension") {
		case winograd:
			inputs, outputs, image, size, stride, dilation = max(inputs, 32), max(outputs, 32), two(12, 13, 22), two(3), two(1), two(1)
		case depthwise:
			outputs, groups = inputs, inputs
		case "one dimension":
			image, size, stride, padding, dilation = image[1:], size[1:], stride[1:], padding[1:], dilation[1:]
		}
		x := b.input(slices.Concat(pick(b, []int{}, []int{0}, []int{1}, []int{1}, []int{3}), []int{inputs}, image)...)
		weight := b.weight(append([]int{outputs, inputs / groups}, size...)...)
		bias := pick(b, value{}, b.weight(outputs))
		out := b.finish(build.Conv{Weight: weight, Bias: bias, Stride: stride, Padding: padding, Dilation: dilation, Groups: groups}.Apply(x))
		tolerance := map[bool]float64{true: tolerances[precision], false: rounding}[precision == tensor.InBFloat16]
		require.Equal(b.t, "ndtorch::convolution contiguous", b.check(tolerance, all(precision), out))
	})
}

func checkPooling(t *testing.T) {
	seeded(t, 40, func(b *builder) {
		x := b.conv(b.input(2, 2, pick(b, 5, 8), pick(b, 6, 9)), pick(b, 1, 16, 21), 1)
		out := build.MaxPool{
			Size: pick(b, []int{2}, []int{3, 2}), Stride: pick(b, []int{}, []int{1}, []int{2, 3}),
			Padding: []int{pick(b, 0, 1)}, Dilation: []int{pick(b, 1, 2)}, Ceil: pick(b, true, false),
		}.Apply(x)
		b.expect("ndtorch::convolution ndtorch::max_pool2d contiguous", all(""), out)
	})
}

func checkAttention(t *testing.T) {
	seeded(t, 60, func(b *builder) {
		batch, heads, queries, keys, features := pick(b, 0, 1, 2, 2), pick(b, 1, 3), pick(b, 1, 7, 100), pick(b, 1, 7, 70, 600), pick(b, 4, 33)
		q := b.input(batch, queries, heads, features).Transpose(1, 2)
		keyHeads := pick(b, heads, heads, heads, 1)
		k, v := b.input(batch, keyHeads, keys, features), b.input(batch, keyHeads, keys, pick(b, features, 70))
		var mask value
		kind := pick(b, "none", "causal", "scores", "boolean")
		switch shape := pick(b, []int{queries, keys}, []int{batch, 1, 1, keys}, []int{heads, queries, 1}); kind {
		case "scores":
			mask = b.input(shape...)
		case "boolean": // Some queries see no key at all.
			mask = b.Op("gt.Scalar", tensor.Bool, sym.Ints(shape...), b.input(shape...), 0)
		}
		out := build.Attention{Mask: mask, Causal: kind == "causal", Scale: pick(b, 0, 0.7)}.Apply(q, k, v)
		require.Contains(b.t, b.check(rounding, all(""), out), opAttention)
	})
}

func checkActivations(t *testing.T) {
	values := []float32{0, 1e-30, -1e-30, 1e30, -1e30, 100, -100, 1e-40, -1e-40, float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1))}
	for x := -12.0; x < 12; x += 1.0 / 64 {
		values = append(values, float32(x))
	}
	for _, call := range [][]any{{"relu"}, {"relu6"}, {"hardtanh", -0.5, 2}, {"gelu"}, {"gelu", "tanh"}, {"silu"}, {"hardswish"}} {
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

func checkBadRowSpoilsNoOther(t *testing.T, precision tensor.Precision) {
	for _, odd := range notFinite {
		b := newBuilder(t)
		out := b.linear(b.spoiled(odd).View(2, -1), 20)
		results, err := b.run(b.rewritten(all(precision), out), 1)
		require.NoError(t, err)
		for i, y := range b.numbers(results[0]) {
			require.Equal(t, i < 20, math.IsNaN(y) || math.IsInf(y, 0), "%q, element %d", precision, i)
		}
	}
}

func checkRowsAreIndependent(t *testing.T, precision tensor.Precision) {
	b := newBuilder(t)
	out := b.linear(b.conv(b.conv(b.input(7, 32, 10, 10), 32, 3), 8, 3).Flatten(1), 70)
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
		x = build.Attention{}.Apply(b.linear(x, 200), b.linear(x, 200), x)
		results, err := b.run(b.rewritten(all(""), x), 1)
		require.NoError(t, err)
		fmt.Printf("digest %x\n", sha256.Sum256(fmt.Append(nil, b.numbers(results[0]))))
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
	linear, conv := pack(opPackLinear, b.weight(4, 3), nil, ""), pack(opPackConvolution, b.weight(4, 3, 3, 3), nil, 1, 0, 1, direct, "")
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
		"expected two numbers from 1":           {opMaxPool, image, 2, 0, 0, 1, false},
		"4 keys but 5 values":                   {opAttention, image, image, b.input(1, 3, 5, 4), nil, false, nil},
		"index out of range":                    {opEmbedding, linear, b.inputOf(ndarray.FromSlice(b.m, []int64{-1}))},
		"does not suit these weights":           {opPackConvolution, b.weight(4, 3, 1, 1), nil, 1, 0, 1, winograd, ""},
	} {
		before := *b.Builder
		b.Node(call[0].(string), []*graph.Value{{}}, call[1:]...)
		_, err := b.run(b.graph(), 1)
		*b.Builder = before
		assert.ErrorContains(t, err, want)
	}
}
