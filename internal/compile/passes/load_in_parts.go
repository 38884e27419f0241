package passes

import (
	"iter"
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// partBytes is about the most of one weight that a thread has in memory before it is packed. It stays in the core's cache.
const partBytes = 1 << 20

// loadInParts has a large matrix read a few rows at a time, where its file allows, as it is surveyed, rounded or packed.
// It makes many nodes, so it comes after the passes that look at them all. It leaves the nodes that it replaces as they were.
func loadInParts(g *graph.Graph) {
	f := &facts{producers: g.Producers()}
	whole := g.Init
	g.Init = nil
	for _, n := range whole {
		switch {
		case n.Op == opPackLinear && readsInParts(n.Input("weight")) && formatOf(n) != tensor.Int8Weights: // Those may share one scale.
			packInParts(g, n)
		case n.Op == opSurveyInputs && readsInParts(n.Input("weight")):
			surveyInParts(g, n)
		case n.Op == graph.OpUnpack && len(n.Outputs) > 0 && f.roundsInParts(n.Outputs[0]):
			roundInParts(g, f.rounding(n.Outputs[0]), n.Outputs[0], n.Outputs[1])
		default:
			g.Init = append(g.Init, n)
		}
	}
}

func (f *facts) roundsInParts(levels *graph.Value) bool {
	n := f.rounding(levels)
	return n != nil && readsInParts(n.Input("weight"))
}

func packInParts(g *graph.Graph, n *graph.Node) {
	weight := n.Input("weight")
	var packed *graph.Value
	for first, count := range partsOf(weight) {
		rows, scales := rowsOf(weight, first, count), n.Arg("scales")
		if all := n.Input("scales"); all != nil {
			scales = atLoad(g, &graph.Value{Name: all.Name}, "aten::narrow", all, int64(0), int64(first), int64(count))
		}
		if packed == nil {
			packed = atLoad(g, packedValue(weight), opPackLinear, rows, n.Arg("bias"), n.Arg("format"), scales,
				channelCount(weight, 0), n.Arg("inputs"), n.Arg("for_few_rows"), n.Arg("balance"))
		} else {
			packed = atLoad(g, packedValue(weight), opPackMore, packed, rows, scales)
		}
	}
	g.Init[len(g.Init)-1].Outputs = n.Outputs
}

func surveyInParts(g *graph.Graph, n *graph.Node) {
	weight, survey := n.Input("weight"), n.Arg("earlier")
	for first, count := range partsOf(weight) {
		survey = atLoad(g, like(n.Outputs[0], "part"), opSurveyInputs, rowsOf(weight, first, count), survey)
	}
	g.Init[len(g.Init)-1].Outputs = n.Outputs
}

func roundInParts(g *graph.Graph, n *graph.Node, levels, scales *graph.Value) {
	weight := n.Input("weight")
	var someLevels, someScales []any
	for first, count := range partsOf(weight) {
		r := roundRows(g, rowsOf(weight, first, count), formatOf(n), n.Input("balance"))
		someLevels, someScales = append(someLevels, r.Levels), append(someScales, r.Scales)
	}
	atLoad(g, levels, "aten::cat", someLevels)
	atLoad(g, scales, "aten::cat", someScales)
}

// readsInParts reports whether a matrix is large, and its file lets us read a few rows at a time.
func readsInParts(weight *graph.Value) bool {
	w := weight.Weight
	return w != nil && w.Storage.ReadAt != nil && w.Bytes() > partBytes && slices.Equal(w.Strides, tensor.RowMajor(w.Shape))
}

// partsOf yields the first row of each part of a matrix that readsInParts, and how many it has.
func partsOf(weight *graph.Value) iter.Seq2[int, int] {
	const panel = 64 // No instruction set packs more columns together.
	w := weight.Weight
	step := max(1, partBytes/w.Row().Bytes()/panel) * panel
	return func(yield func(first, count int) bool) {
		for first := 0; first < w.Shape[0] && yield(first, min(step, w.Shape[0]-first)); first += step {
		}
	}
}

// rowsOf returns a weight that reads some rows of a matrix which readsInParts.
func rowsOf(weight *graph.Value, first, count int) *graph.Value {
	w := weight.Weight
	view := tensor.View{Type: w.Row().Stacked(count)}
	readAt := func(dst []byte, offset int64) error {
		return w.Storage.ReadAt(dst, int64(w.Offset*w.DType.Size()+first*w.Row().Bytes())+offset)
	}
	read := func(dst []byte) error { return readAt(dst, 0) }
	return graph.NewWeight(weight.Name, view, &graph.Storage{Size: int64(view.Bytes()), Read: read, ReadAt: readAt})
}
