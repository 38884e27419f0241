package passes

import (
	"testing"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/ndarray"
)

func TestRowsArePickedBeforeTheLayersThatOnlyTheyNeed(t *testing.T) {
	passes := only(func(g *graph.Graph) { g.Storable = true }, pickEarly)
	block := func(b *builder, x value) value {
		parts := b.linear(x, 16).Chunks(2)
		return build.LayerNorm{Weight: b.weight(8), Epsilon: 1e-5}.Apply(x.Add(parts[0].GELU().Mul(parts[1])))
	}
	const layers = "linear narrow narrow gelu mul add layer_norm"

	b := newBuilder(t)
	first := block(b, b.input(2, 5, 8)).Select(1, 0)
	b.expect("select contiguous "+layers+" contiguous", passes, first)
	b.expect(layers+" select", only(pickEarly), first)

	b = newBuilder(t)
	x := block(b, b.input(5, 8))
	some := x.Rows(b.inputOf(ndarray.FromSlice(b.m, []int64{4, 0})))
	b.expect("index_select contiguous "+layers+" contiguous", passes, some)
	b.expect(layers+" index_select", passes, some, x)

	b = newBuilder(t)
	placed := b.linear(b.input(2, 5, 8), 8).Add(b.weight(5, 8))
	b.expect("linear add select contiguous linear contiguous", passes, b.linear(placed, 8).Select(1, 3))

	b = newBuilder(t)
	b.expect("linear select", passes, b.linear(b.input(5, 8), 8).Select(1, 3))
}
