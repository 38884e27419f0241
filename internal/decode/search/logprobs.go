package search

import "github.com/ndtorch/ndtorch/internal/native"

// LogSoftmax replaces logits by the logarithms of their probabilities. All are NaN if one was.
func LogSoftmax(logits []float32) { native.LogSoftmax(logits) }

// LogProb applies [LogSoftmax], and returns one token's result.
func LogProb(logits []float32, token int) float32 {
	LogSoftmax(logits)
	return logits[token]
}

// Likeliest returns up to a few tokens, the likeliest first. Among equals, the lower comes first.
func Likeliest(logits []float32, count int) (tokens []int) { return native.Largest(nil, logits, count) }
