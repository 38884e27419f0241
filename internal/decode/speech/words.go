package speech

import (
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Phrase is some text, and when it was spoken: a token, a word or a segment. A word has any space before it and any
// punctuation after it, so words are joined with nothing between them.
type Phrase struct {
	Start, End time.Duration
	Text       string
}

func (p Phrase) middle() time.Duration { return (p.Start + p.End) / 2 }

// key is the same for two spellings of a word.
func (p Phrase) key() string {
	return strings.ToLower(strings.TrimFunc(p.Text, func(r rune) bool { return !isSpoken(r) }))
}

func isSpoken(r rune) bool { return !unicode.IsPunct(r) && !unicode.IsSpace(r) }

// startsWord is also true of each token in a script that has no spaces.
func startsWord(text string) bool {
	r, _ := utf8.DecodeRuneInString(text)
	return r == ' ' || unicode.IsLetter(r) && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao,
		unicode.Myanmar, unicode.Khmer, unicode.Tibetan)
}

// wordsOf joins a window's tokens, each of which has whole characters. Punctuation takes no time.
func wordsOf(tokens []Phrase) (words []Phrase) {
	for _, token := range tokens {
		if token.Text == "" {
			continue
		} else if len(words) == 0 && !startsWord(token.Text) {
			token.Text = " " + token.Text
		}
		if len(words) == 0 || startsWord(token.Text) && strings.TrimSpace(words[len(words)-1].Text) != "" {
			words = append(words, token)
			continue
		}
		word := &words[len(words)-1]
		if token.key() != "" {
			if word.key() == "" {
				word.Start = token.Start
			}
			word.End = token.End
		}
		word.Text += token.Text
	}
	return words
}

// Text returns what some words say.
func Text(words []Phrase) string {
	var text strings.Builder
	for _, word := range words {
		text.WriteString(word.Text)
	}
	return strings.TrimSpace(text.String())
}

// drift is how far apart two windows may place one word.
const drift = 500 * time.Millisecond

// join appends a window's words to those before it, whose window reached past its start if `until` is later than `from`.
// It then changes over at a word that both heard at the same time, as far as possible from their edges.
func join(left, right []Phrase, from, until time.Duration) []Phrase {
	if until <= from {
		return appendInOrder(left, right)
	}
	const longestRun = 3
	seam, least := [2]int{}, time.Duration(1<<62)
	for i := len(left) - 1; i >= 0 && left[i].End > from; i-- {
		for j := 0; j < len(right) && right[j].Start < until; j++ {
			run := 0
			for run < min(longestRun, len(left)-i, len(right)-j) && left[i+run].key() == right[j+run].key() {
				run++
			}
			apart := (left[i].middle() - right[j].middle()).Abs()
			cost := (left[i].middle() - (from+until)/2).Abs() + 4*apart - time.Duration(run)*time.Second
			if run > 0 && apart < time.Duration(run)*drift && cost < least {
				seam, least = [2]int{i + 1, j + 1}, cost
			}
		}
	}
	if seam != [2]int{} {
		return appendInOrder(left[:seam[0]], right[seam[1]:])
	}
	// They agree on nothing. The first window's last word may be a part of one.
	if len(left) > 0 && len(right) > 0 && right[0].Start < until && left[len(left)-1].End > until-drift {
		left = left[:len(left)-1]
	}
	return appendInOrder(left, slices.DeleteFunc(right, func(word Phrase) bool { return len(left) > 0 && word.middle() < left[len(left)-1].End }))
}

// appendInOrder lets no word start before the last has ended.
func appendInOrder(words, more []Phrase) []Phrase {
	for _, word := range more {
		if len(words) > 0 {
			word.Start = max(word.Start, words[len(words)-1].End)
			word.End = max(word.End, word.Start)
		}
		words = append(words, word)
	}
	return words
}
