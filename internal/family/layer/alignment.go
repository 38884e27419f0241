package layer

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/build"
)

// crossing is where one layer of a step attends to the source.
type crossing struct {
	build.TextAttention
	queries Value
}

// Align lengthens each row of a step's logits by its attention to each of the source's keys, whose number must be fixed. That is summed
// over some heads, each given as a layer and a number. If the decoder lacks one, or none is given, it takes the upper half of its layers.
func (g *Graph) Align(heads [][2]int) {
	if g.Err() != nil || g.Encoder.Err() != nil || len(g.crossings) == 0 {
		return
	}
	lacked := func(head [2]int) bool {
		return min(head[0], head[1]) < 0 || head[0] >= len(g.crossings) || head[1] >= g.crossings[head[0]].Heads
	}
	all := len(heads) == 0 || slices.ContainsFunc(heads, lacked)
	var shares []Value
	for layer, c := range g.crossings {
		var chosen []int
		for head := range c.Heads {
			if all && layer >= len(g.crossings)/2 || !all && slices.Contains(heads, [2]int{layer, head}) {
				chosen = append(chosen, head)
			}
		}
		if chosen != nil {
			shares = append(shares, c.SharesOfSources(c.queries, g.sourceSlices, chosen, g.Encoder.FixedKeys))
		}
	}
	sum := shares[0]
	for _, more := range shares[1:] {
		sum = sum.Add(more)
	}
	g.outputs[0] = g.outputs[0].Cat(1, g.Picked(sum))
}
