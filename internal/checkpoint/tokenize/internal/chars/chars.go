// Package chars classes characters as Python's tokenizers does. The parts of that
// library follow Unicode versions both older and newer than Go's, so Go's tables would not do.
package chars

import (
	"sort"
	"unicode"
	"unicode/utf8"
)

// Class is a set of properties.
type Class uint16

// The order is that of the probes in scripts/fixtures/tokenizer_chars.py.
const (
	Letter      Class = 1 << iota // \p{L} in a pattern
	Number                        // \p{N} in a pattern
	Space                         // white space
	Word                          // \w, for Whitespace and single-word tokens
	Digit                         // for Digits
	Punctuation                   // for Punctuation and BertPreTokenizer
	Control                       // dropped by BertNormalizer
	Accent                        // dropped by BertNormalizer when it strips accents
	Mark                          // dropped by StripAccents
	Decomposes                    // changed by NFKD
	Reorders                      // has a combining class
	Upper                         // changed by Lowercase
)

// run gives the class of the characters from first up to the next run.
type run struct {
	first rune
	class Class
}

var basic [1 << 16]Class

func init() {
	for i := 0; int(runs[i].first) < len(basic); i++ {
		for r := runs[i].first; r < min(runs[i+1].first, rune(len(basic))); r++ {
			basic[r] = runs[i].class
		}
	}
}

// Of returns the properties of r.
func Of(r rune) Class {
	if uint32(r) < uint32(len(basic)) {
		return basic[r]
	}
	return search(r)
}

func search(r rune) Class {
	return runs[sort.Search(len(runs), func(i int) bool { return runs[i].first > r })-1].class
}

// Has reports whether r has any property of c.
func (c Class) Has(r rune) bool { return Of(r)&c != 0 }

// First returns the properties and the size of the first character of b, or zeros if b is empty.
func First(b []byte) (Class, int) {
	if len(b) == 0 {
		return 0, 0
	}
	r, size := utf8.DecodeRune(b)
	return Of(r), size
}

// Span returns the length of the start of b whose characters have exactly want among the properties in mask.
func Span(b []byte, mask, want Class) int {
	i := 0
	for i < len(b) {
		r, size := utf8.DecodeRune(b[i:])
		if Of(r)&mask != want {
			break
		}
		i += size
	}
	return i
}

// Lower returns the first character of r in lower case.
func Lower(r rune) rune {
	if !Upper.Has(r) {
		return r
	}
	if lower := unicode.ToLower(r); lower != r {
		return lower
	}
	return newerLower[r]
}
