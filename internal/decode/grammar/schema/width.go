package schema

import (
	"fmt"
	"slices"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
)

// maxStrings bounds the different constraints on strings that may apply in one place.
// A mask may take a pass over the vocabulary for each.
const maxStrings = 128

// checkWidth bounds the time of a mask. Until a text tells the branches of an anyOf apart, they all go on side by side,
// and so do the branches inside those.
func (c *compiler) checkWidth() {
	var places [][]*Value // each is values that may stand in one place
	for _, v := range c.queue {
		if len(v.Objects) > 1 || len(v.Arrays) > 1 || len(v.Strings) > 1 {
			places = append(places, []*Value{v})
		}
	}
	seen := map[string]bool{}
	for i := 0; i < len(places) && c.err == nil; i++ {
		c.checkPlace(places[i])
		for _, inner := range c.innerPlaces(places[i]) {
			slices.SortFunc(inner, func(a, b *Value) int { return a.number - b.number })
			inner = slices.Compact(inner)
			if len(inner) < 2 {
				continue
			}
			var key []byte
			for _, v := range inner {
				key = fmt.Append(key, v.number, " ")
			}
			if !seen[string(key)] {
				seen[string(key)] = true
				places = append(places, inner)
			}
		}
	}
}

func (c *compiler) checkPlace(values []*Value) {
	parts, strings := 0, map[*pattern.Strings]bool{}
	for _, v := range values {
		parts += len(v.Numbers) + len(v.Strings) + len(v.Arrays) + len(v.Objects)
		for _, s := range v.Strings {
			strings[s] = true
		}
		for _, o := range v.Objects {
			if o.Others != nil && o.Others.Names.Automaton != pattern.Any {
				strings[o.Others.Names] = true
			}
		}
	}
	c.spend(64 + 16*parts)
	if parts > 4*maxAlternatives || len(strings) > maxStrings {
		c.fail(c.place(values[0]).errorf("over %d patterns and lengths, or %d branches, may apply here at once; use fewer branches", maxStrings, 4*maxAlternatives))
	}
}

// innerPlaces returns, for each property and item of some values, what may stand there.
func (c *compiler) innerPlaces(values []*Value) (places [][]*Value) {
	var arrays []*Array
	var others []*Value
	byName, positions := map[string][]*Value{}, 0
	for _, v := range values {
		for _, a := range v.Arrays {
			arrays, positions = append(arrays, a), max(positions, len(a.items))
		}
		for _, o := range v.Objects {
			if !c.spend(64 * len(o.properties)) {
				return nil
			}
			for _, p := range o.properties {
				byName[p.name] = append(byName[p.name], p.value)
			}
			if o.Others != nil {
				c.spend(len(others) * len(o.Others.values))
				others = union(others, o.Others.values)
			}
		}
	}
	if !c.spend(64 * (len(byName)*len(others) + positions*len(arrays))) {
		return nil
	}
	for _, listed := range byName {
		places = append(places, append(listed, others...))
	}
	for i := range positions {
		var items []*Value
		for _, a := range arrays {
			if i < a.Max {
				items = append(items, a.Item(i))
			}
		}
		places = append(places, items)
	}
	return append(places, others)
}
