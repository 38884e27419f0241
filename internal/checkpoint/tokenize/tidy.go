package tokenize

import (
	"strings"
	"unicode"
)

// tidying is what a class does to a decoded text as a whole.
type tidying struct {
	trimsEnd bool
	cleansUp bool // clean_up_tokenization_spaces
}

// Each of these loses its spaces, and sees the result of those before it.
var spaced = []string{" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}

// isSpace is Python's.
func isSpace(r rune) bool { return unicode.IsSpace(r) || '\x1c' <= r && r <= '\x1f' }

// Tidy turns what [Tokenizer.Spell] gives into what [Tokenizer.Decode] gives.
func (t *Tokenizer) Tidy(text string) string {
	if t.tidying.trimsEnd {
		text = strings.TrimRightFunc(text, isSpace)
	}
	if t.tidying.cleansUp {
		for _, loose := range spaced {
			text = strings.ReplaceAll(text, loose, strings.TrimSpace(loose))
		}
	}
	return text
}

// TidyStart tidies as much of a text as what follows cannot change, and returns the rest as it is.
func (t *Tokenizer) TidyStart(text string) (tidy, rest string) {
	if t.tidying == (tidying{}) {
		return text, ""
	}
	open := strings.TrimRightFunc(text, func(r rune) bool { return isSpace(r) || t.tidying.cleansUp && strings.ContainsRune("n'vr", r) })
	settled := len(text)
	if at := strings.IndexFunc(text[len(open):], isSpace); at >= 0 {
		settled = len(open) + at
	}
	return t.Tidy(text[:settled]), text[settled:]
}
