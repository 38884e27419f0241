package passes

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

var graphs = flag.Int("graphs", 500, "how many random graphs to try")

// grower adds random nodes to a graph, rich in views, shared weights and writes.
type grower struct {
	*builder
	values  []value
	weights []value
}

// some returns an earlier value, most often the last.
func (g *grower) some() value {
	if g.rand.IntN(3) > 0 {
		return g.values[len(g.values)-1]
	}
	return pick(g.builder, g.values...)
}

// partner returns an earlier value of x's shape.
func (g *grower) partner(x value) value {
	return pick(g.builder, slices.DeleteFunc(slices.Clone(g.values), func(v value) bool { return !slices.Equal(shapeOf(v), shapeOf(x)) })...)
}

// shared returns a weight that other nodes may read, and write.
func (g *grower) shared(shape ...int) value {
	for _, w := range g.weights {
		if slices.Equal(shapeOf(w), shape) && g.rand.IntN(3) == 0 {
			return pick(g.builder, w, g.tied(w))
		}
	}
	g.weights = append(g.weights, g.weight(shape...))
	return g.weights[len(g.weights)-1]
}

// propose adds a node, which may not fit.
func (g *grower) propose() value {
	b, x := g.builder, g.some()
	shape := append(shapeOf(x), 1, 1)
	channels, last, dim := shape[1], shape[max(len(x.Shape)-1, 0)], g.rand.IntN(max(len(x.Shape), 1))
	switch g.rand.IntN(18) {
	case 0, 1:
		size := pick(b, 1, 3)
		return build.Conv{Weight: g.shared(4, channels, size, size), Bias: pick(b, value{}, g.shared(4)), Padding: []int{size / 2}}.Apply(x)
	case 2, 3:
		if len(x.Shape) == 0 || pick(b, true, false) {
			return build.Linear{Weight: g.shared(4, last), Bias: g.shared(4)}.Apply(x)
		}
		return b.floats("matmul", append(shapeOf(x)[:len(x.Shape)-1], 4), x, g.shared(last, 4))
	case 4:
		variance := g.weightOf(g.uniform(1, 2, channels), channels)
		return build.BatchNorm{Weight: g.shared(channels), Mean: g.shared(channels), Variance: variance, Epsilon: 1e-5}.Apply(x)
	case 5, 6:
		return g.either(x.ReLU, x.InPlace().ReLU, x.GELU, x.InPlace().SiLU, x.Tanh, x.Neg, x.InPlace().Neg, func() value { return x.Scale(1e-4) })
	case 7, 8:
		return pick(b, x.Add, x.Add, x.InPlace().Add, x.Sub, func(y value) value { return b.same("copy_", x, y) })(g.partner(x))
	case 9:
		return g.view(x, dim)
	case 10:
		return pick(b, x.View, x.Reshape)(pick(b, [][]build.Size{{-1, 4}, {2, -1}, {-1, 4, 4, 4}, {2, 4, -1}}...)...)
	case 11:
		call := pick(b, [][]any{{"contiguous"}, {"clone"}, {"detach"}, {"dropout", 0.5, false}, {"to.dtype", tensor.Float32}, nil}...)
		if call == nil {
			return b.floats("as_strided", []int{2, 4}, x, []int{2, 4}, []int{5, 1})
		}
		return b.same(call[0].(string), x, call[1:]...)
	case 12:
		return g.either(
			func() value { return build.MaxPool{Size: []int{3}, Stride: []int{1}, Padding: []int{1}}.Apply(x) },
			func() value { return build.Attention{}.Apply(x, g.partner(x), g.partner(x)) },
			func() value { return x.Cat(0, g.partner(x)) })
	case 13, 14:
		return x.Cat(1, g.either(func() value { return g.partner(x) }, x.ReLU, g.some))
	case 15, 16:
		return g.onImages(x)
	}
	return g.either(
		func() value {
			w := g.shared(4, 4)
			return g.either(w.Neg, w.InPlace().Neg, func() value { return b.transposed(w) })
		},
		func() value { return b.floats("ones", shapeOf(x), shapeOf(x)) },
		func() value { return g.shared(last).Add(x) })
}

// onImages adds one of the operators that lie between convolutions.
func (g *grower) onImages(x value) value {
	b, shape := g.builder, shapeOf(x)
	if len(shape) != 4 {
		return x.Sigmoid()
	}
	return g.either(
		func() value {
			return x.Mul(b.floats("mean.dim", []int{shape[0], shape[1], 1, 1}, x, []int{2, 3}, true).Sigmoid())
		},
		func() value { return x.Mul(g.shared(shape[1], 1, 1)) },
		func() value { return b.same("group_norm", x, 1, nil, nil, 0.1) },
		func() value { return b.same("layer_norm", x, shape[3:], nil, nil, 0.1) },
		func() value { return b.same("avg_pool2d", x, 3, 1, 1) },
		func() value {
			return b.floats("pad", []int{shape[0], shape[1], shape[2], shape[3] + 1}, x, []int{0, 1})
		},
		func() value {
			return b.floats("upsample_bilinear2d", []int{shape[0], shape[1], 4, 4}, x, []int{4, 4}, false)
		})
}

func (g *grower) either(choices ...func() value) value { return pick(g.builder, choices...)() }

func (g *grower) view(x value, dim int) value {
	other, size := g.rand.IntN(max(len(x.Shape), 1)), append(shapeOf(x), 1)[dim]
	switch kind := g.rand.IntN(6); {
	case kind == 0:
		return x.Permute(0, 2, 3, 1)
	case kind == 1:
		return x.Select(dim, 0)
	case kind == 2 && len(x.Shape) > 0:
		return g.floats("slice.Tensor", slices.Replace(shapeOf(x), dim, dim+1, size-1), x, dim, 1)
	case kind == 3:
		return g.floats("unsqueeze", slices.Insert(shapeOf(x), dim, 1), x, dim)
	case kind == 4 && x.Size(dim).Equal(x.Size(other)):
		// Earlier values that are this very tensor keep their shape, but not their strides.
		for _, v := range slices.Concat(g.values, g.weights) {
			if slices.EqualFunc(v.Shape, x.Shape, (*sym.Expr).Equal) {
				v.Strides = nil
			}
		}
		return g.same("transpose_", x, dim, other)
	}
	return x.Transpose(dim, other)
}

// dependsOnMemory has the operators that may fail because of how an operand lies in memory.
var dependsOnMemory = atenSet("view as_strided add_ copy_ relu_ silu_ neg_")

// grow adds a node, and takes it back unless it fits. The builder cannot foresee how memory overlaps
// or whether a view needs a copy, so a node that may fail for such a reason is run.
func (g *grower) grow() {
	before := *g.Builder
	v := g.propose()
	built, err := g.Finish(v)
	if err == nil && dependsOnMemory[name(built.Producers()[v.Value])] {
		if _, err = g.run(g.graph(), 1); err != nil {
			require.Regexp(g.t, "view size is not compatible|out of bounds for storage|single memory location", err.Error())
		}
	}
	if err != nil {
		*g.Builder = before
	} else if elements(shapeOf(v)) > 0 {
		g.values = append(g.values, v)
	}
}

func TestRandomGraphsGiveTheSameResults(t *testing.T) {
	needKernels(t, tensor.AsExported)
	reached := map[string]bool{}
	seeded(t, *graphs, func(b *builder) {
		g := &grower{builder: b, values: []value{b.input(2, 4, 4, 4), b.input(2, 4, 4, 4)}}
		for range 4 + b.rand.IntN(16) {
			g.grow()
		}
		outputs := []value{g.values[len(g.values)-1], pick(b, g.values...), pick(b, g.values...)}
		for op := range strings.FieldsSeq(b.check(10*rounding, all(""), outputs...)) {
			reached[op] = true
		}
	})
	assert.Subset(t, slices.Collect(maps.Keys(reached)), []string{opLinear, opLinears, opConvolution, opPool, opAttention,
		opFormula + "_", opCat, opResize, opGroupNorm, opLayerNorm, opReshape, "as_strided"})
}

func TestComparisonSeesAnErrorInSmallOutputs(t *testing.T) {
	b := newBuilder(t)
	out := b.linear(b.input(2, 4), 4).Scale(1e-5)
	require.NoError(t, b.compare(10*rounding, b.graph(out), b.rewritten(all(""), out)))

	// Each of these is wrong by less than the tolerance, if that is taken of 1 and not of the output.
	for _, factor := range []float64{0, -1e-5, 1.001e-5} {
		wrong := func(g *graph.Graph) { setArg(g.Producers()[out.Value], "other", factor) }
		assert.ErrorContains(t, b.compare(10*rounding, b.graph(out), b.rewritten(only(wrong), out)), "output 0, element", factor)
	}
}
