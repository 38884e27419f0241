package speech

import "slices"

// align returns the frames of each token, given its attention to each frame. It shares them out in order, so that the
// tokens gather the most attention. Each gets at least one, if there are enough.
func align(attention [][]float32) (spans [][2]int) {
	tokens, frames := len(attention), len(attention[0])
	spans = make([][2]int, tokens)
	if frames < tokens {
		for t := range spans {
			spans[t] = [2]int{t * frames / tokens, (t + 1) * frames / tokens}
		}
		return spans
	}
	// Token t can have the frames from t to t+spare. best[i] is the most that the tokens so far gather if the last ends with its frame i.
	spare := frames - tokens
	best, begins := make([]float32, spare+1), make([]bool, tokens*(spare+1))
	for t, row := range attention {
		var sum float32
		for i, share := range row[t:][:spare+1] {
			if i == 0 || t > 0 && best[i] > sum {
				sum, begins[t*(spare+1)+i] = best[i], true
			}
			sum += share
			best[i] = sum
		}
	}
	for t, i, end := tokens-1, spare, frames; t >= 0; t-- {
		for !begins[t*(spare+1)+i] {
			i--
		}
		spans[t], end = [2]int{t + i, end}, t+i
	}
	return spans
}

// nearPeak narrows a token's frames to some before and after that which it attends to most. Every frame has a token,
// even those of a pause.
func nearPeak(span [2]int, attention []float32, before, after int) [2]int {
	if span[0] == span[1] {
		return span
	}
	own := attention[span[0]:span[1]]
	peak := span[0] + slices.Index(own, slices.Max(own))
	return [2]int{max(span[0], peak-before), min(span[1], peak+after)}
}
