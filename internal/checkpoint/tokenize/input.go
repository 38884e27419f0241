package tokenize

import (
	"sync/atomic"
	"unicode/utf8"

	"github.com/pkg/errors"
)

// input is one text of a call, after its prompt.
type input struct {
	name, prompt, text string
	counted            *atomic.Pointer[tally] // only for a text that is in many pairs
}

func (in *input) size() int { return len(in.prompt) + len(in.text) }

// slice copies only if it takes from both the prompt and the text.
func (in *input) slice(start, end int) string {
	n := len(in.prompt)
	return in.prompt[min(start, n):min(end, n)] + in.text[max(start-n, 0):max(end-n, 0)]
}

// window returns the whole characters among the first or last size bytes, and where they start.
func (in *input) window(size int, last bool) (string, int) {
	if size == in.size() {
		return in.prompt + in.text, 0
	}
	splitsCharacter := func(at int) bool { return at < in.size() && !utf8.RuneStart(in.slice(at, at+1)[0]) }
	start, end := 0, size
	if last {
		start, end = in.size()-size, in.size()
	}
	for splitsCharacter(start) {
		start++
	}
	for splitsCharacter(end) {
		end--
	}
	return in.slice(start, end), start
}

// CheckUTF8 returns an error that says where a text, which it calls by name, is not UTF-8.
func CheckUTF8(name, text string) error {
	if utf8.ValidString(text) {
		return nil
	}
	for i := 0; ; {
		r, size := utf8.DecodeRuneInString(text[i:])
		if r == utf8.RuneError && size == 1 {
			return errors.Errorf("%s is not valid UTF-8 at byte %d (%#02x); convert it to UTF-8, or mend it with strings.ToValidUTF8", name, i, text[i])
		}
		i += size
	}
}
