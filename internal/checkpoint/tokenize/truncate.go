package tokenize

import (
	"bytes"
	"cmp"
	"math"
	"strings"
	"unicode"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/text"
)

const (
	// unlimited is more tokens than a text can have.
	unlimited = math.MaxInt32 - 1
	// longestText leaves room for a normaliser to lengthen a text whose positions are 32 bits.
	longestText = 256 << 20

	// These bound what is read of a text under a limit.
	spareBytes         = 2 << 20
	spareBytesPerToken = 64

	// To tokenize more than lightBytes, or check more than lightCheck, a call waits for its turn.
	lightBytes = 32 << 10
	lightCheck = 2 << 20
)

// excerpt is the tokens that were read of a text, from the end that a cut keeps.
type excerpt struct {
	tokens  []token
	start   int  // the byte from which their offsets count
	partial bool // There is more text than the tokens cover.
}

// excerpt checks a text, and reads one token more than there is room for, which shows that it is cut.
func (r *reader) excerpt(in *input) (excerpt, error) {
	if in.size() > lightCheck {
		if err := r.takeTurn(); err != nil {
			return excerpt{}, err
		}
	}
	if err := cmp.Or(checkUTF8("the prompt", in.prompt), checkUTF8(in.name, in.text)); err != nil {
		return excerpt{}, err
	}
	return r.read(in, r.room+1)
}

func (r *reader) cut(e excerpt, n int) excerpt {
	switch {
	case len(e.tokens) <= n:
	case r.CutsLeft:
		e.tokens, e.partial = e.tokens[len(e.tokens)-n:], true
	default:
		e.tokens, e.partial = e.tokens[:n], true
	}
	return e
}

// share divides the room between two texts whose excerpts have a and b tokens, as Python's longest_first does.
func (r *reader) share(first, second *input, a, b int) (forFirst, forSecond int, err error) {
	if a+b <= r.room {
		return a, b, nil
	}
	firstIsLonger := a > b
	if r.room%2 == 1 && min(a, b) > r.room {
		// The odd token goes to the longer text, and neither has been read to its end.
		firstIsLonger, err = r.longer(first, second)
	}
	short := min(a, b, r.room/2)
	if firstIsLonger {
		return r.room - short, short, err
	}
	return short, r.room - short, err
}

// longer reports whether a has more tokens than b. It counts those of the one with fewer bytes, and
// little more of the other's.
func (r *reader) longer(a, b *input) (bool, error) {
	if min(a.size(), b.size()) > r.maxBytes {
		return a.size() > b.size(), nil
	}
	small, large := a, b
	if a.size() > b.size() {
		small, large = b, a
	}
	inSmall, err := r.count(small, unlimited)
	if err != nil {
		return false, err
	}
	inLarge, err := r.count(large, inSmall+1)
	if small == a {
		return inSmall > inLarge, err
	}
	return inLarge > inSmall, err
}

// count returns how many tokens a text has, or any number from want up if it has as many.
func (r *reader) count(in *input, want int) (int, error) {
	if last := in.counted.Load(); last != nil {
		if last.found < last.want || last.found >= want {
			return last.found, nil
		}
		// A text that is in many pairs is read only a few times, however their lengths rise.
		want = max(want, min(4*last.want, unlimited))
	}
	e, err := r.read(in, want)
	if err == nil {
		in.counted.Store(&tally{len(e.tokens), want})
	}
	return len(e.tokens), err
}

// read gets want tokens from the end of a text that a cut keeps, from the smallest of some growing windows
// that decides them.
func (r *reader) read(in *input, want int) (excerpt, error) {
	limit := min(in.size(), r.maxBytes)
	for size := 8*want + 1024; ; size *= 4 {
		// A window that is much of what may be read would save little, and might be wasted.
		if size > limit/4 || r.normalizer.FarSighted || r.splitter.FarSighted {
			size = limit
		}
		if size > longestText {
			return excerpt{}, errors.Errorf("%s has %d bytes, and at most %d can be read at once; split it, or use WithMaxTokens", in.name, in.size(), longestText)
		}
		if size > lightBytes {
			if err := r.takeTurn(); err != nil {
				return excerpt{}, err
			}
		}
		source, start := in.window(size, r.CutsLeft)
		var decided bool
		if r.CutsLeft {
			r.run(pass{source: source, start: start, want: unlimited, adrift: size < limit})
			decided = len(r.tokens) >= want
		} else {
			r.run(pass{source: source, want: want})
			decided = r.settled()
		}
		if decided || size == limit {
			return r.cut(excerpt{r.tokens, start, len(source) < in.size()}, want), errors.WithMessage(r.err, in.name)
		}
	}
}

// settled reports whether the words that are needed lie so far from the window's edge that the rest of the
// text cannot change them.
//
// It can change the few words at the edge, and those of an added token that the edge fell in. Further in, it
// can change only white space, which such a token may take and a pattern may regroup.
func (r *reader) settled() bool { return r.margin > r.added.Longest+16 }

// skips reports whether a word or an added token is in the window's margin, and if so counts it.
func (r *reader) skips(word text.Text, isAdded bool) bool {
	if !r.adrift && len(r.tokens) < r.want {
		return false
	}
	if r.settled() {
		return true
	}
	from := word.Source(0, len(word.Bytes))
	source := r.source[from.Start:from.End]
	if strings.TrimSpace(source) == "" || len(bytes.Trim(word.Bytes, " ▁")) == 0 {
		return true
	}
	// Digits, added tokens and repeats are grouped from the start of their run, which may lie before the window.
	if r.adrift && (isAdded || source == r.previous || strings.TrimFunc(source, unicode.IsNumber) == "") {
		return true
	}
	r.margin++
	r.previous = source
	r.adrift = r.adrift && !r.settled()
	return true
}
