package passes

import (
	"math"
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
	"github.com/ndtorch/ndtorch/ndarray"
)

func (b *builder) mask(shape ...int) value {
	return b.Op("gt.Scalar", tensor.Bool, sym.Ints(shape...), b.input(shape...), 0)
}

// band returns a mask in which each query sees the keys near its own place.
func (b *builder) band(queries, keys, reach int) value {
	seen := make([]bool, queries*keys)
	for i := range seen {
		seen[i] = max(i/keys-i%keys, i%keys-i/keys) <= reach
	}
	return b.inputOf(ndarray.FromSlice(b.m, seen, queries, keys))
}

func checkAttention(t *testing.T, precision tensor.Precision) {
	// Reduced shares are off by up to 0.18%, and in 8 bits also by half a level of their page's largest.
	tolerance := map[tensor.Precision]float64{tensor.AsExported: rounding, tensor.InBFloat16: 5e-3, tensor.InInt8: 5e-2}[precision]
	seeded(t, 90, func(b *builder) {
		batch, heads, queries, keys, features := pick(b, 0, 1, 2, 2), pick(b, 1, 3), pick(b, 1, 7, 100, 300), pick(b, 1, 7, 70, 600, 1100), pick(b, 4, 33)
		q := b.input(batch, queries, heads, features).Transpose(1, 2)
		keyHeads := pick(b, heads, heads, heads, 1)
		k, v := b.input(batch, keyHeads, keys, features), b.input(batch, keyHeads, keys, pick(b, features, 70))
		var mask value
		kind := pick(b, "none", "causal", "scores", "boolean", "window")
		switch shape := pick(b, []int{queries, keys}, []int{batch, 1, 1, keys}, []int{heads, queries, 1}); kind {
		case "scores":
			mask = b.input(shape...)
		case "boolean": // Some queries see no key at all.
			mask = b.mask(shape...)
		case "window":
			mask = b.band(queries, keys, 20)
		}
		out := build.Attention{Mask: mask, Causal: kind == "causal", Scale: pick(b, 0, 0.7)}.Apply(q, k, v)
		require.Contains(b.t, b.check(tolerance, all(precision), out), opAttention)
	})
}

func TestAReducedPrecisionReachesAttention(t *testing.T) {
	integers := map[string]tensor.DType{"avx2": tensor.Int16, "avx2vnni": tensor.Int8, "avx512vnni": tensor.Int8}
	b := newKernelBuilder(t)
	x := b.input(1, 2, 50, 32)
	out := build.Attention{}.Apply(x, x, x)
	assert.False(t, reduced(b.rewritten(all(tensor.AsExported), out)))
	for _, precision := range []tensor.Precision{tensor.InInt8, tensor.InInt4} {
		g := b.rewritten(all(precision), out)
		want, gains := integers[native.KernelsFor(precision)]
		require.Equal(t, gains, reduced(g))
		if gains {
			assert.Equal(t, want, g.Body.Nodes[0].Arg("pages"))
		}
	}
}

func TestReplaceAttentionSharesTheMask(t *testing.T) {
	b := newKernelBuilder(t)
	x, mask := b.input(2, 3, 5, 4), b.band(1, 5, 2)
	for range 2 {
		x = build.Attention{Mask: mask}.Apply(x, x, x)
	}
	b.expect("where ndtorch::attention ndtorch::attention", only(replaceAttention, mergeDuplicates), x)

	b = newKernelBuilder(t)
	x = b.input(2, 3, 5, 4)
	g := b.rewritten(only(replaceAttention), b.same("scaled_dot_product_attention", x, x, x, nil, 0.5))
	assert.Equal(t, "scaled_dot_product_attention", listing(g))
}

func TestReplaceAttentionWithFewerHeadsOfKeys(t *testing.T) {
	b := newKernelBuilder(t)
	out := b.same("scaled_dot_product_attention", b.input(2, 6, 9, 4), b.input(2, 2, 9, 4), b.input(2, 2, 9, 4), nil, 0.0, true, nil, true)
	b.expect(opAttention, only(replaceAttention), out)
}

func TestReplaceAttentionThatIsSpelledOut(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(b *builder, scores value) value
		axis     int
		replaced bool
	}{
		"plain": {func(_ *builder, s value) value { return s }, -1, true},
		"scaled, with two biases": {func(b *builder, s value) value {
			return b.same("div.Tensor", s, 2.0).Add(b.input(3, 5, 5)).Add(b.input(5))
		}, -1, true},
		"with rows that see nothing": {func(b *builder, s value) value {
			return b.same("masked_fill.Scalar", s, b.mask(5, 1), math.Inf(-1))
		}, -1, true},
		"filled with the lowest float": {func(b *builder, s value) value {
			return b.same("masked_fill.Scalar", s, b.mask(5, 1), -math.MaxFloat32)
		}, -1, true},
		"filled with a small number": {func(b *builder, s value) value { return b.same("masked_fill.Scalar", s, b.mask(5), -3.0) }, -1, false},
		"capped":                     {func(_ *builder, s value) value { return s.Tanh() }, -1, false},
		"over the queries":           {func(_ *builder, s value) value { return s }, -2, false},
	} {
		for _, batch := range [][]int{{3}, {2, 3}} {
			t.Run(name, func(t *testing.T) {
				b := newKernelBuilder(t)
				heads := func() value { return b.input(append(slices.Clone(batch), 5, 4)...) }
				q := heads()
				scores := c.change(b, b.floats("matmul", append(slices.Clone(batch), 5, 5), q, heads().Transpose(-1, -2)))
				out := b.floats("matmul", shapeOf(q), b.same("softmax.int", scores, c.axis), heads())
				assert.Equal(t, c.replaced, !strings.Contains(b.check(rounding, only(replaceAttention, dropDeadCode), out), "softmax"))
			})
		}
	}
}

// recurrent adds an LSTM or a GRU, and returns its outputs and last states.
func (b *builder) recurrent(kind string, width, layers, directions int, biased, batchFirst bool) []value {
	const steps, inputs = 6, 40
	gates, sequences := map[string]int{"lstm": 4, "gru": 3}[kind], pick(b, 1, 3, 9)
	var weights []value
	for i := range layers * directions {
		own := map[bool]int{true: inputs, false: directions * width}[i < directions]
		weights = append(weights, b.weight(gates*width, own), b.weight(gates*width, width))
		if biased {
			weights = append(weights, b.weight(gates*width), b.weight(gates*width))
		}
	}
	outer := map[bool][]int{true: {sequences, steps}, false: {steps, sequences}}[batchFirst]
	x, first := b.input(outer[0], outer[1], inputs), b.input(layers*directions, sequences, width)
	results, states := []value{x, first}, any(first)
	if kind == "lstm" {
		results, states = append(results, first), []value{first, b.input(shapeOf(first)...)}
	}
	var outputs []*graph.Value
	for i := range results {
		results[i].Value = like(results[i].Value, "result")
		outputs = append(outputs, results[i].Value)
	}
	outputs[0].Shape = sym.Ints(outer[0], outer[1], directions*width)
	b.Node(kind+".input", outputs, x, states, weights, biased, layers, 0.0, false, directions == 2, batchFirst)
	return results
}

func checkRecurrence(t *testing.T, precision tensor.Precision) {
	seeded(t, 30, func(b *builder) {
		results := b.recurrent(pick(b, "lstm", "gru"), pick(b, 1, 19, 64), pick(b, 1, 2), pick(b, 1, 2), pick(b, true, false), pick(b, true, false))
		b.terms = 1
		require.Contains(b.t, b.check(tolerances[precision], all(precision), results...), opRecurrence)
	})
}

func TestSplitRecurrences(t *testing.T) {
	b := newKernelBuilder(t)
	side := "select linear ndtorch::recurrence plan::unpack "
	b.expect(side+side+"cat alias stack", only(func(g *graph.Graph) { splitRecurrences(g, tensor.AsExported) }), b.recurrent("gru", 8, 1, 2, true, true)...)
}
