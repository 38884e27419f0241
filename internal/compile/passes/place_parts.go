package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// A place is where a tensor's channels start among those of a cat.
type place struct {
	whole *graph.Value
	first int64
}

// placeParts has the operators that make the parts of a cat of channels write straight into it.
// It takes the last cat first. An earlier one is often a part of it or, as in a dense block, its
// beginning, and then copies nothing either.
func placeParts(g *graph.Graph) {
	f := study(g)
	places := map[*graph.Value]place{}
	for _, n := range slices.Backward(g.Body.Nodes) {
		if !f.joinsChannels(n) {
			continue
		}
		out, parts := n.Outputs[0], f.wholeParts(n.Arg("tensors").([]any))
		setArg(n, "tensors", parts)
		at, nested := places[out]
		if !nested {
			if at, nested = lieTogether(parts, places); !nested {
				at = place{whole: out}
			}
			places[out] = at
		}
		graph.EachValue(parts, func(part *graph.Value) {
			if _, taken := places[part]; !taken && f.canBePlaced(part) {
				places[part] = at
			}
			at.first += channelCount(part, 1)
		})
	}

	earliest := map[*graph.Value]*graph.Value{} // The first part to be made allocates the whole.
	for _, n := range g.Body.Nodes {
		for _, out := range n.Outputs {
			at, placed := places[out]
			if !placed || at.whole == out && earliest[out] == nil {
				continue
			}
			setArg(n, "place", graph.Ints(at.first, channelCount(at.whole, 1)))
			if beside := earliest[at.whole]; beside != nil {
				setArg(n, "beside", beside)
			} else {
				earliest[at.whole] = out
			}
		}
	}
}

func (f *facts) joinsChannels(n *graph.Node) bool {
	if n.Op != opCat || !makesImages(n) || !isAxis(n.Arg("dim"), n.Outputs[0], 1) || f.touchesWritten(n) {
		return false
	}
	fixed := channelCount(n.Outputs[0], 1) > 0
	n.EachRead(func(part *graph.Value) { fixed = fixed && channelCount(part, 1) > 0 })
	return fixed
}

func (f *facts) canBePlaced(part *graph.Value) bool {
	n := f.producers[part]
	_, outermost := f.position[n]
	return outermost && (n.Op == opFormula || f.givesImages(n) && n.Arg("place") != nil)
}

// lieTogether returns the place of some parts, if each already follows the last.
func lieTogether(parts []any, places map[*graph.Value]place) (place, bool) {
	first, together := places[parts[0].(*graph.Value)]
	next := first
	graph.EachValue(parts, func(part *graph.Value) {
		together = together && places[part] == next
		next.first += channelCount(part, 1)
	})
	return first, together
}

var splits = atenSet("chunk split split_with_sizes")

// wholeParts puts a tensor in place of all the pieces that its channels were split into.
func (f *facts) wholeParts(parts []any) (whole []any) {
	for len(parts) > 0 {
		part, count := parts[0], 1
		if pieces := f.producers[part.(*graph.Value)]; pieces != nil && pieces.Op == graph.OpUnpack {
			list, _ := pieces.Args[0].Value.(*graph.Value)
			split, n := f.producers[list], len(pieces.Outputs)
			same := func(v *graph.Value, part any) bool { return v == part }
			if split != nil && splits[name(split)] && isFloat32(split.Arg("self")) && isAxis(split.Arg("dim"), split.Input("self"), 1) &&
				channelCount(split.Input("self"), 1) > 0 && slices.EqualFunc(pieces.Outputs, parts[:min(n, len(parts))], same) {
				part, count = split.Arg("self"), n
			}
		}
		whole, parts = append(whole, part), parts[count:]
	}
	return whole
}

// isPlaced reports whether a node's result lies in a cat's memory, which no schema says.
func isPlaced(n *graph.Node) bool {
	at, _ := n.Arg("place").([]any)
	return len(at) > 0
}
