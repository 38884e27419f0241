package search

import (
	"math"
	"math/rand/v2"
	"slices"
)

// candidates fills s.tokens with those that may be drawn, and overwrites logits with their weights. The top's is 1.
func (s *Sampler) candidates(logits []float32, top float32) (weights []float32, total float64) {
	s.tokens = slices.Grow(s.tokens[:0], len(logits))[:len(logits)]
	n, total := weigh(logits, s.tokens, top, s.kthLargest(logits), float32(min(max(1/s.settings.Temperature, 1e-30), 1e30)))
	weights = logits[:n]

	least, ties := float32(s.settings.MinP), n
	if p := s.settings.TopP; p > 0 && p < 1 {
		// All the tokens below this weigh less together than top-p leaves out, so the search can skip them.
		weights, _ = s.keep(weights, float32((1-p)*total/float64(n)), n)
		s.scratch = append(s.scratch[:0], weights...)
		if edge, _, lacking := boundary(s.scratch, p*total, true); edge >= least {
			least, ties = edge, int(math.Ceil(lacking/float64(edge)))
		}
	}
	if least > 0 {
		return s.keep(weights, least, ties)
	}
	return weights, total
}

// weigh is the loop that takes the time. It moves the weights of the n logits that count to the front.
func weigh(logits []float32, tokens []int32, top, floor, scale float32) (n int, total float64) {
	for token := 0; token < len(logits); token++ {
		if logits[token] < floor {
			token = nextAbove(logits, token, math.Nextafter32(floor, float32(math.Inf(-1)))) - 1
		} else if gap := (top - logits[token]) * scale; gap < widestGap {
			weight := decay(gap)
			tokens[n], logits[n] = int32(token), weight
			total += float64(weight)
			n++
		}
	}
	return n, total
}

// keep drops the candidates that weigh less than least. Of those that weigh exactly that, it keeps
// the first ties. Top-p keeps as many in transformers, and leaves it to an unstable sort which they are.
func (s *Sampler) keep(weights []float32, least float32, ties int) (kept []float32, total float64) {
	tokens, n := s.tokens, 0
	for i, weight := range weights {
		if weight < least {
			continue
		}
		if weight == least {
			if ties--; ties < 0 {
				continue
			}
		}
		tokens[n], weights[n] = tokens[i], weight
		total += float64(weight)
		n++
	}
	return weights[:n], total
}

// kthLargest returns the least logit that top-k keeps. All its equals are kept too.
func (s *Sampler) kthLargest(logits []float32) float32 {
	k, floor := s.settings.TopK, float32(math.Inf(-1))
	if k == 0 || k >= len(logits) {
		return floor
	}
	above := s.scratch[:0]
	raise := func() {
		var n int
		floor, n, _ = boundary(above, float64(k), false)
		above = above[:n]
	}
	for i := nextAbove(logits, 0, floor); i < len(logits); i = nextAbove(logits, i+1, floor) {
		if above = append(above, logits[i]); len(above) == 4*k {
			raise()
		}
	}
	if len(above) >= k {
		raise()
	}
	s.scratch = above
	return floor
}

// boundary returns the value at which a total, taken from the largest value down, reaches need. A value
// counts as itself if weighed, and else as 1. The n values above the edge are moved to the front, and
// lacking is what their total lacks. It takes linear time.
func boundary(values []float32, need float64, weighed bool) (edge float32, n int, lacking float64) {
	for {
		rest := values[n:]
		edge = rest[rand.N(len(rest))]
		more, less, sum := 0, len(rest), 0.0
		for i := 0; i < less; {
			switch value := rest[i]; {
			case value > edge:
				rest[i], rest[more] = rest[more], value
				i, more, sum = i+1, more+1, sum+float64(value)
			case value < edge:
				less--
				rest[i], rest[less] = rest[less], value
			default:
				i++
			}
		}
		equal := float64(edge) * float64(less-more)
		if !weighed {
			sum, equal = float64(more), float64(less-more)
		}
		switch {
		case sum >= need:
			values = values[:n+more]
		case sum+equal >= need || less == len(rest):
			return edge, n + more, need - sum
		default:
			n, need = n+less, need-sum-equal
		}
	}
}
