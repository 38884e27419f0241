package speech

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/decode/search"
)

// CTC hears with a network that gives a letter, or a blank, for each frame.
type CTC struct {
	*checkpoint.Letters
	Normalizes bool
	// A frame is made of Field samples, and the next starts Stride later.
	Field, Stride int
	// Run lends use a row of logits for each frame.
	Run func(ctx context.Context, samples []float32, use func(logits [][]float32)) error
}

// Hear is a [Hearer], which knows no language.
func (c *CTC) Hear(ctx context.Context, w Window, _ string, found func(string)) (Heard, error) {
	if found(""); len(w.Samples) < c.Field {
		return Heard{}, nil
	}
	samples := w.Samples
	if c.Normalizes {
		samples = normalized(samples)
	}
	var letters []Phrase
	err := c.Run(ctx, samples, func(logits [][]float32) {
		last := c.Blank
		for frame, row := range logits {
			letter := c.Spelling(search.Likeliest(row, 1)[0])
			if letter != last && letter != c.Blank {
				letters = append(letters, Phrase{Start: w.timeOf(frame * c.Stride), Text: c.Text(letter)})
			}
			if last = letter; letter != c.Blank {
				letters[len(letters)-1].End = w.timeOf((frame + 1) * c.Stride)
			}
		}
	})
	for len(letters) > 0 && strings.TrimSpace(letters[len(letters)-1].Text) == "" {
		letters = letters[:len(letters)-1]
	}
	if c.Tidies {
		letters = tidied(letters)
	}
	return Heard{Words: wordsOf(letters)}, err
}

// normalized has a mean of 0 and a variance of 1.
func normalized(samples []float32) []float32 {
	var mean, variance float64
	for _, x := range samples {
		mean += float64(x)
	}
	mean /= float64(len(samples))
	for _, x := range samples {
		variance += (float64(x) - mean) * (float64(x) - mean)
	}
	scale := 1 / math.Sqrt(variance/float64(len(samples))+1e-7)
	result := make([]float32, len(samples))
	for i, x := range samples {
		result[i] = float32((float64(x) - mean) * scale)
	}
	return result
}

// tidied drops the spaces that transformers' clean_up_tokenization does.
func tidied(letters []Phrase) []Phrase {
	var all strings.Builder
	for _, letter := range letters {
		all.WriteString(letter.Text)
	}
	rest := all.String()
	for _, loose := range []string{" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"} {
		rest = strings.ReplaceAll(rest, loose, strings.TrimSpace(loose))
	}
	return slices.DeleteFunc(letters, func(letter Phrase) bool {
		var kept bool
		rest, kept = strings.CutPrefix(rest, letter.Text)
		return !kept && letter.Text == " "
	})
}
