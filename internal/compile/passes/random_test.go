package passes

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

var graphs = flag.Int("graphs", 300, "how many random graphs to try")

// grower adds random nodes to a graph, rich in views, shared weights and writes.
type grower struct {
	*builder
	values  []*graph.Value
	weights []*graph.Value
}

// some returns an earlier value, most often the last.
func (g *grower) some() *graph.Value {
	if g.rand.IntN(3) > 0 {
		return g.values[len(g.values)-1]
	}
	return pick(g.builder, g.values...)
}

// partner returns an earlier value of x's shape.
func (g *grower) partner(x *graph.Value) *graph.Value {
	return pick(g.builder, slices.DeleteFunc(slices.Clone(g.values), func(v *graph.Value) bool { return !slices.Equal(shapeOf(v), shapeOf(x)) })...)
}

// shared returns a weight that other nodes may read, and write.
func (g *grower) shared(shape ...int) *graph.Value {
	for _, w := range g.weights {
		if slices.Equal(shapeOf(w), shape) && g.rand.IntN(3) == 0 {
			tied := *w
			return pick(g.builder, w, &tied)
		}
	}
	g.weights = append(g.weights, g.weight(shape...))
	return g.weights[len(g.weights)-1]
}

// propose returns an operator and its operands, which may not fit.
func (g *grower) propose() []any {
	b, x := g.builder, g.some()
	shape := append(shapeOf(x), 1, 1)
	channels, last, dim := shape[1], shape[max(len(x.Shape)-1, 0)], func() int { return g.rand.IntN(max(len(x.Shape), 1)) }
	switch g.rand.IntN(14) {
	case 0, 1:
		size := pick(b, 1, 3)
		return []any{"conv2d", x, g.shared(4, channels, size, size), pick[any](b, nil, g.shared(4)), 1, size / 2}
	case 2, 3:
		return pick(b, []any{"linear", x, g.shared(4, last), g.shared(4)}, []any{"matmul", x, g.shared(last, 4)})
	case 4:
		return []any{"batch_norm", x, g.shared(channels), nil, g.shared(channels), g.weightOf(g.uniform(1, 2, channels), channels), false, 0.1, 1e-5, false}
	case 5, 6:
		return []any{pick(b, "relu", "relu_", "gelu", "silu_", "tanh", "neg", "neg_"), x}
	case 7, 8:
		return []any{pick(b, "add.Tensor", "add.Tensor", "add_.Tensor", "sub.Tensor", "copy_"), x, g.partner(x)}
	case 9:
		return pick(b, []any{"transpose.int", x, dim(), dim()}, []any{"transpose_", x, dim(), dim()}, []any{"slice.Tensor", x, dim(), 1},
			[]any{"select.int", x, dim(), 0}, []any{"unsqueeze", x, dim()}, []any{"permute", x, []int{0, 2, 3, 1}})
	case 10:
		return []any{pick(b, "view", "reshape"), x, pick(b, []int{-1, 4}, []int{2, -1}, []int{-1, 4, 4, 4}, []int{2, 4, -1})}
	case 11:
		return pick(b, []any{"contiguous", x}, []any{"clone", x}, []any{"detach", x}, []any{"dropout", x, 0.5, false},
			[]any{"to.dtype", x, tensor.Float32}, []any{"as_strided", x, []int{2, 4}, []int{5, 1}})
	case 12:
		return pick(b, []any{"max_pool2d", x, 3, 1, 1}, []any{"scaled_dot_product_attention", x, g.partner(x), g.partner(x)},
			[]any{"cat", []any{x, g.partner(x)}, 0})
	}
	return pick(b, []any{pick(b, "neg", "neg_", "t"), g.shared(4, 4)}, []any{"ones", shapeOf(x)}, []any{"add.Tensor", g.shared(last), x})
}

func TestRandomGraphsGiveTheSameResults(t *testing.T) {
	needKernels(t, tensor.AsExported)
	reached := map[string]bool{}
	seeded(t, *graphs, func(b *builder) {
		g := &grower{builder: b, values: []*graph.Value{b.input(2, 4, 4, 4), b.input(2, 4, 4, 4)}}
		for range 4 + b.rand.IntN(16) {
			call := g.propose()
			if v, err := b.try(call[0].(string), call[1:]...); err == nil && elements(shapeOf(v)) > 0 {
				g.values = append(g.values, v)
			}
		}
		outputs := []any{g.values[len(g.values)-1], pick(b, g.values...), pick(b, g.values...)}
		for op := range strings.FieldsSeq(b.check(10*rounding, all(""), outputs...)) {
			reached[op] = true
		}
	})
	assert.Subset(t, slices.Collect(maps.Keys(reached)), []string{opLinear, opLinears, opConvolution, opMaxPool, opAttention, "tanh_", "as_strided"})
}
