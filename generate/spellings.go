package generate

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/tokenizer"
)

// marker follows a message's character through the template, to say that no special token may hold
// it. Unicode keeps it for such private use. Where a message has one of its own, that is doubled.
const marker = "\ufdd0"

// spellings holds the starts of the special tokens, and is true for the whole ones.
type spellings map[string]bool

func newSpellings(special map[string]int) spellings {
	s := spellings{}
	for spelling := range special {
		for end := 1; end <= len(spelling); end++ {
			s[spelling[:end]] = s[spelling[:end]] || end == len(spelling)
		}
	}
	return s
}

// begins reports whether text starts with a special token, or is inside one when it reaches the byte open.
func (s spellings) begins(text string, open int) bool {
	for end := 1; end <= len(text); end++ {
		if whole, ok := s[text[:end]]; !ok || whole || end == open {
			return ok
		}
	}
	return false
}

// mark puts a marker after the first character of each special token in a text. If the text
// may meet another message's, it also marks an unfinished one at its end.
func (s spellings) mark(text string, mayMeet bool) string {
	text = strings.ReplaceAll(text, marker, marker+marker)
	open := 0
	if mayMeet {
		open = len(strings.TrimRightFunc(text, unicode.IsSpace)) // a template may trim the rest
	}
	var out strings.Builder
	for i, r := range text {
		if out.WriteRune(r); s.begins(text[i:], open-i) {
			out.WriteString(marker)
		}
	}
	return out.String()
}

// unmark takes the markers out, and returns the spans of the characters that they followed.
func unmark(marked string) (text string, spans []tokenizer.Span) {
	var out []byte
	for {
		before, after, found := strings.Cut(marked, marker)
		if out = append(out, before...); !found {
			return string(out), spans
		}
		if marked, found = strings.CutPrefix(after, marker); found {
			out = append(out, marker...)
		} else {
			_, size := utf8.DecodeLastRune(out)
			spans = append(spans, tokenizer.Span{Start: len(out) - size, End: len(out)})
		}
	}
}
