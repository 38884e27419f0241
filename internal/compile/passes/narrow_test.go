package passes

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/ndarray"
)

// savedWeight returns one that is stored in a dtype and widened, can be read in parts, and has values
// that either 16-bit float holds.
func (b *builder) savedWeight(saved tensor.DType, shape ...int) value {
	data := b.uniform(-1, 1, shape...)
	for i, x := range data {
		data[i] = float32(math.Round(float64(x)*128)) / 1024
	}
	array := ndarray.FromSlice(b.m, data).To(ndarray.DType(saved.String()))
	require.NoError(b.t, array.Err())
	stored := (*core.Array)(array).Bytes()
	readAt := func(dst []byte, offset int64) error {
		copy(dst, stored[offset:])
		return nil
	}
	storage := &graph.Storage{Size: int64(len(stored)), ReadAt: readAt, Read: func(dst []byte) error { return readAt(dst, 0) }}
	w := b.Adopt(graph.NewWeight("saved", tensor.View{Type: tensor.Type{DType: saved, Shape: shape}}, storage))
	if saved == tensor.Float32 {
		return w
	}
	return b.AtLoad("widened", func() value { return w.To(tensor.Float32) })
}

func forFewRows(precision tensor.Precision) []pass {
	return append([]pass{func(g *graph.Graph) { g.FewRows, g.Storable = true, true }}, all(precision)...)
}

var narrowCases = []struct {
	saved           tensor.DType
	asked           tensor.Precision
	tolerance       float64
	layer, forTable float64 // bytes for each weight
}{
	{tensor.Float32, tensor.AsExported, rounding, 4, 4},
	{tensor.BFloat16, tensor.AsExported, rounding, 2, 2},
	{tensor.Float16, tensor.AsExported, rounding, 2, 2},
	{tensor.Float16, tensor.InInt8, 0.04, 1, 1},
	{tensor.Float32, tensor.InInt4, 0.15, 5. / 8, 1},
}

func checkNarrowLayers(t *testing.T) {
	seeded(t, 50, func(b *builder) {
		c, inputs, outputs := pick(b, narrowCases...), pick(b, 7, 33, 64, 1100, 2600), pick(b, 40, 64, 130)
		x := b.input(pick(b, 1, 2, 3, 4, 5, 6, 8, 160), inputs)
		b.check(c.tolerance, forFewRows(c.asked), b.finish(build.Linear{Weight: b.savedWeight(c.saved, outputs, inputs), Bias: b.weight(outputs)}.Apply(x)))
	})
}

func TestLargeWeightsArePackedInPartsAndKeptNarrow(t *testing.T) {
	const rows, width = 2200, 512
	for _, c := range narrowCases {
		b := newKernelBuilder(t)
		ids := b.inputOf(ndarray.FromSlice(b.m, []int64{0, 2047, 2048, rows - 1}))
		tied, apart, layer := b.savedWeight(c.saved, rows, width), b.savedWeight(c.saved, rows, width), b.savedWeight(c.saved, rows, width)
		x := build.Embedding{Weight: tied}.Apply(ids).Add(build.Embedding{Weight: apart}.Apply(ids))
		outputs := []value{x, build.Linear{Weight: tied}.Apply(x), build.Linear{Weight: layer, Bias: b.weight(rows)}.Apply(x)}
		b.check(c.tolerance, forFewRows(c.asked), outputs...)

		g := b.rewritten(forFewRows(c.asked), outputs...)
		for v := range g.Uses() {
			if v.Weight != nil {
				assert.LessOrEqual(t, v.Weight.Storage.Size, int64(partBytes))
			}
		}
		before := native.MemoryInUse().Live
		_, err := b.run(g, 0)
		require.NoError(t, err)
		assert.InEpsilon(t, rows*width*(c.layer+2*c.forTable), native.MemoryInUse().Live-before, 0.05)
	}
}

func TestInt4TakesTheLinearLayersOfAnyModel(t *testing.T) {
	needKernels(t, tensor.InInt4)
	b := newBuilder(t)
	out := b.linear(b.linear(b.conv(b.input(1, 96, 2, 64), 96, 1), 200), 8)
	b.check(0.15, all(tensor.InInt4), out)
	var formats []any
	for _, n := range b.rewritten(all(tensor.InInt4), out).Init {
		if format := n.Arg("format"); format != nil {
			formats = append(formats, format)
		}
	}
	assert.Equal(t, []any{"float32", "rotated5", "float32"}, formats)
}

func TestTheTwoLayersOfAGateRunAsOne(t *testing.T) {
	b := newKernelBuilder(t)
	x := b.input(2, 5)
	b.expect("ndtorch::linears plan::unpack ndtorch::formula ndtorch::contiguous", all(""), b.linear(x, 70).SiLU().Mul(b.linear(x, 70)))
}
