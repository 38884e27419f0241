package generate

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// recentTokens is more than the tokens that an unfinished character can span.
	recentTokens = 4
	// longestRun is how far into a run of byte tokens a stop string is found at once. Further on, it is found when the run ends.
	longestRun = 64
	// unfinished is what bytes decode to until they make a character.
	unfinished = "\ufffd"
)

// byteToken matches the tokens of a byte fallback. A run of them is decoded as one, and a
// single bad byte spoils it all, so its text is known only when it ends.
var byteToken = regexp.MustCompile(`^<0x[[:xdigit:]]{2}>$`)

// text turns one answer's tokens into pieces of text. It decodes only the last few tokens each time.
type text struct {
	*vocabulary
	stop []string

	window []int
	taken  int    // the bytes of the window's text that have left it
	run    int    // the byte tokens at its end
	untidy string // has left the window, and later text may tidy it
	held   string // has left the window, and may be the start of a stop string
}

// newText starts the text that goes on from a prompt. With no prompt, as for the answer
// to Messages, it is a text of its own, whose leading space the tokenizer may drop.
func (v *vocabulary) newText(prompt []int, stop []string) *text {
	t := &text{vocabulary: v, stop: stop}
	// Any whole word before the answer keeps that space.
	for _, token := range slices.Backward(prompt) {
		if spelling, ok := t.spelling(token); ok && !byteToken.MatchString(spelling) {
			if word, err := v.tokenizer.Spell([]int{token}); err == nil && !strings.HasSuffix(word, unfinished) {
				t.window, t.taken = []int{token}, len(word)
				break
			}
		}
	}
	return t
}

// spelling reports false for a token that gives no text.
func (t *text) spelling(token int) (string, bool) {
	if t.tokenizer == nil || t.special[token] {
		return "", false
	}
	return t.tokenizer.Token(token)
}

// add returns the text that a token makes certain. Once it reports a stop string, the text is complete.
func (t *text) add(token int) (piece string, stopped bool, err error) {
	spelling, ok := t.spelling(token)
	if !ok {
		return "", false, nil
	}
	if t.window, t.run = append(t.window, token), t.run+1; !byteToken.MatchString(spelling) {
		t.run = 0
	} else if len(t.stop) == 0 || t.run > longestRun {
		return "", false, nil
	}
	fresh, err := t.fresh()
	if err != nil {
		return "", false, err
	}
	certain := strings.TrimSuffix(fresh, unfinished)
	if t.run > 0 {
		certain = strings.TrimRight(fresh, unfinished)
	}
	tidy, untidy := t.tokenizer.TidyStart(t.untidy + certain)
	piece, stopped = t.beforeStop(t.held + tidy)
	if stopped {
		t.window, t.untidy, t.held = nil, "", ""
		return piece, true, nil
	} else if t.run > 0 {
		return "", false, nil
	}

	t.taken, t.untidy = t.taken+len(certain), untidy
	if len(t.window) > 2*recentTokens {
		t.window, t.taken = slices.Delete(t.window, 0, len(t.window)-recentTokens), 0
		recent, err := t.fresh()
		if err != nil {
			return "", false, err
		}
		t.taken = max(len(recent)-len(fresh)+len(certain), 0)
	}
	safe := 0
	for safe < len(piece) && !slices.ContainsFunc(t.stop, func(stop string) bool { return strings.HasPrefix(stop, piece[safe:]) }) {
		safe++
	}
	t.held = piece[safe:]
	return piece[:safe], false, nil
}

// flush returns what was held back, at the end of the answer.
func (t *text) flush() string {
	fresh, _ := t.fresh() // Spell fails only on tokens that add keeps out.
	if t.tokenizer != nil {
		fresh = t.tokenizer.Tidy(t.untidy + fresh)
	}
	piece, _ := t.beforeStop(t.held + fresh)
	t.window, t.untidy, t.held = nil, "", ""
	return piece
}

// fresh returns the text that has not left the window.
func (t *text) fresh() (string, error) {
	if len(t.window) == 0 {
		return "", nil
	}
	whole, err := t.tokenizer.Spell(t.window)
	return whole[min(t.taken, len(whole)):], err
}

func (t *text) beforeStop(s string) (before string, found bool) {
	end := len(s)
	for _, stop := range t.stop {
		if i := strings.Index(s, stop); i >= 0 {
			end = min(end, i)
		}
	}
	return s[:end], end < len(s)
}
