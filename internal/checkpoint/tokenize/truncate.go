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
func (r *reader) excerpt(in input) (excerpt, error) {
	if in.size() > lightCheck {
		if err := r.takeTurn(); err != nil {
			return excerpt{}, err
		}
	}
	if err := cmp.Or(CheckUTF8("the prompt", in.prompt), CheckUTF8(in.name, in.text)); err != nil {
		return excerpt{}, err
	}
	return r.read(in, r.room+1)
}

func (t *Tokenizer) cut(e excerpt, n int) excerpt {
	switch {
	case len(e.tokens) <= n:
	case t.CutsLeft:
		e.tokens, e.partial = e.tokens[len(e.tokens)-n:], true
	default:
		e.tokens, e.partial = e.tokens[:n], true
	}
	return e
}

// read gets want tokens from the end of a text that a cut keeps, from the smallest of some growing windows
// that decides them.
func (r *reader) read(in input, want int) (excerpt, error) {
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

// inMargin reports whether the next word is not needed, or cannot be trusted.
func (p *pass) inMargin() bool { return p.adrift || len(p.tokens) >= p.want }

// skip counts a word or an added token of the margin, if it shows that the edge is further off.
func (r *reader) skip(word text.Text, isAdded bool) {
	if r.settled() {
		return
	}
	from := word.Source(0, len(word.Bytes))
	source := r.source[from.Start:from.End]
	if strings.TrimSpace(source) == "" || len(bytes.Trim(word.Bytes, " ▁")) == 0 {
		return
	}
	// Digits, added tokens and repeats are grouped from the start of their run, which may lie before the window.
	if r.adrift && (isAdded || source == r.previous || strings.TrimFunc(source, unicode.IsNumber) == "") {
		return
	}
	r.margin++
	r.previous = source
	r.adrift = r.adrift && !r.settled()
}
