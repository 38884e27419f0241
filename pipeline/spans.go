package pipeline

import (
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/tokenizer"
)

// A finding is a window's likeliest span of tokens.
type finding struct {
	first, last int
	// score is its probability, and none is that of no answer.
	score, none float64
}

// likeliestSpan takes each token's two logits: of being an answer's first, and its last. The text has count tokens
// from at on. Only they, and any summary token at the start, share the probability.
func likeliestSpan(logits []float32, at, count int, summarized bool) (f finding) {
	var ends [2][]float32
	for side := range ends {
		for token := range count {
			ends[side] = append(ends[side], logits[2*(at+token)+side])
		}
		if summarized {
			ends[side] = append(ends[side], logits[side])
		}
	}
	most := math.Inf(-1)
	for first := range count {
		for last := first; last < min(first+longestAnswer, count); last++ {
			if sum := float64(ends[0][first]) + float64(ends[1][last]); sum > most {
				most, f.first, f.last = sum, first, last
			}
		}
	}
	starts, stops := softmax(ends[0]), softmax(ends[1])
	f.score = starts(float64(ends[0][f.first])) * stops(float64(ends[1][f.last]))
	if summarized {
		f.none = starts(float64(logits[0])) * stops(float64(logits[1]))
	}
	return f
}

// wholeWords returns the bytes of some tokens, with the rest of any word that they begin or end in, and no space around them.
func wholeWords(text string, tokens tokenize.Part, first, last int) tokenizer.Span {
	// To some tokenizers a word has its punctuation, or is all that lies between two spaces of Japanese.
	joined := func(token int) bool {
		start := tokens.Span(token).Start
		before, _ := utf8.DecodeLastRuneInString(text[:start])
		after, _ := utf8.DecodeRuneInString(text[start:])
		return tokens.Continues(token) && inSpacedWord(before) && inSpacedWord(after)
	}
	for first > 0 && joined(first) {
		first--
	}
	for last+1 < tokens.Len() && joined(last+1) {
		last++
	}
	start := tokens.Span(first).Start
	whole := text[start:max(tokens.Span(last).End, start)]
	start += len(whole) - len(strings.TrimLeftFunc(whole, unicode.IsSpace))
	return tokenizer.Span{Start: start, End: start + len(strings.TrimSpace(whole))}
}

// unspaced are the scripts in which spaces do not end every word.
var unspaced = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan,
}

func inSpacedWord(r rune) bool {
	return unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) && !unicode.In(r, unspaced...)
}
