package layer

import (
	"cmp"
	"math"
	"slices"
)

// Rename gives a rope that has one of some older types its present one.
func (r *Rope) Rename(present string, older ...string) {
	if slices.Contains(older, cmp.Or(r.Type, r.OldType)) {
		r.Type = present
	}
}

// longRates returns LongRoPE's rates for each token. A text that outgrows the original positions has other rates, from its first token on.
func (r *Rope) longRates(m Module, size int) Value {
	rates := func(name string, factors *[]float32) Value {
		values := make([]float32, size/2)
		if factors == nil || len(*factors) != len(values) || slices.Min(*factors) <= 0 {
			m.Refuse(name, factors)
		} else {
			for i, factor := range *factors {
				values[i] = 1 / (factor * r.period(i, size))
			}
		}
		return m.Constant(name, values, 1, len(values))
	}
	if !(r.Original >= 2 && r.Original <= math.MaxInt32) {
		m.Refuse("original_max_position_embeddings", r.Original)
	}
	both := rates("short_factor", r.ShortFactors).Cat(0, rates("long_factor", r.LongFactors))
	return both.Rows(m.outgrown(int(r.Original)))
}

func (r *Rope) longGain() float64 {
	if r.Gain != nil {
		return *r.Gain
	}
	return math.Sqrt(1 + math.Log(max(r.Factor, 1))/math.Log(r.Original))
}

// outgrown returns 1 for each token of a text that is longer than a limit, and 0 for the others. A step goes by the
// text's prompt, so one that grows past the limit must be given again, as a prompt.
func (g *Graph) outgrown(limit int) Value {
	if g.Form != Step {
		return g.Texts.ForEachToken(g.Texts.Lengths).Above(limit)
	}
	g.ShortText = limit
	return g.prompts.Above(limit)
}
