package search

import (
	"math"
	"slices"
)

// LogProb returns the logarithm of a token's probability. It is NaN if any logit is.
func LogProb(logits []float32, token int) float32 { return LogProbs(logits)(token) }

// LogProbs returns [LogProb] for any token, for as long as the logits stay as they are.
func LogProbs(logits []float32) func(token int) float32 {
	_, top := largest(logits)
	logTotal := math.Log(totalWeight(logits, top, widestGap))
	return func(token int) float32 { return float32(float64(logits[token]) - float64(top) - logTotal) }
}

// totalWeight sums exp(logit - top) over the logits that are within a gap of the top.
func totalWeight(logits []float32, top, widest float32) (total float64) {
	for _, logit := range logits {
		if gap := top - logit; gap < widest {
			total += float64(decay(gap))
		}
	}
	return total
}

// Likeliest returns up to a few tokens, the likeliest first. Among equals, the lower comes first.
func Likeliest(logits []float32, count int) (tokens []int) {
	floor := never
	for token := nextAbove(logits, 0, floor); count > 0 && token < len(logits); token = nextAbove(logits, token+1, floor) {
		place := len(tokens)
		for place > 0 && logits[tokens[place-1]] < logits[token] {
			place--
		}
		tokens = slices.Insert(tokens, place, token)
		if len(tokens) >= count {
			tokens, floor = tokens[:count], logits[tokens[count-1]]
		}
	}
	return tokens
}
