package tokenizer

import (
	"bytes"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/tokenizer/internal/text"
)

const (
	// unlimited is more tokens than a text can have.
	unlimited = math.MaxInt32 - 1
	// longestText leaves room for a normaliser to lengthen a text whose positions are 32 bits.
	longestText = 256 << 20

	// These bound what is read of a text under WithMaxTokens.
	spareBytes         = 2 << 20
	spareBytesPerToken = 64
)

// fit reads the inputs, and cuts them to room tokens in all.
func (r *reader) fit(inputs []input, room int) error {
	// One token more than there is room for shows that a text is cut.
	for i := range inputs {
		if err := r.read(&inputs[i], room+1); err != nil {
			return err
		}
	}
	if len(inputs) == 1 {
		inputs[0].cut(room)
		return nil
	}
	short, long := &inputs[0], &inputs[1]
	if len(short.tokens)+len(long.tokens) <= room {
		return nil
	}
	swap := len(short.tokens) > len(long.tokens)
	if room%2 == 1 && min(len(short.tokens), len(long.tokens)) > room {
		// The odd token goes to the longer text, and neither may have been read to its end.
		var err error
		if swap, err = r.longer(short, long); err != nil {
			return err
		}
	}
	if swap {
		short, long = long, short
	}
	short.cut(room / 2)
	long.cut(room - len(short.tokens))
	return nil
}

// longer reports whether a has more tokens than b. It reads little more of either than the shorter has.
func (r *reader) longer(a, b *input) (bool, error) {
	for want := max(len(a.tokens), len(b.tokens)); ; {
		want = min(4*want, unlimited)
		for _, in := range []*input{a, b} {
			if err := r.read(in, want); err != nil {
				return false, err
			}
		}
		if len(a.tokens) < want || len(b.tokens) < want {
			if a.partial && b.partial && min(len(a.text), len(b.text)) > r.maxBytes {
				return len(a.text) > len(b.text), nil
			}
			return len(a.tokens) > len(b.tokens), nil
		}
	}
}

func (in *input) cut(n int) {
	if len(in.tokens) > n {
		in.tokens, in.partial = in.tokens[:n], true
	}
}

// read gets the first want tokens of a text, from the shortest of some growing prefixes that decides them.
func (r *reader) read(in *input, want int) error {
	limit := min(len(in.text), r.maxBytes)
	for size := 8*want + 1024; ; size *= 4 {
		// A prefix that is much of what may be read would save little, and might be wasted.
		if size > limit/4 || r.normalizer.FarSighted || r.splitter.FarSighted {
			size = limit
		}
		if size > longestText {
			return errors.Errorf("%s has %d bytes, and at most %d can be read at once; split it, or use WithMaxTokens", in.name, len(in.text), longestText)
		}
		end := size
		for end < len(in.text) && !utf8.RuneStart(in.text[end]) {
			end--
		}
		r.run(in.text[:end], want)
		if size == limit || r.after.settled(r.added.Longest) {
			in.tokens, in.partial = r.tokens, end < len(in.text)
			return errors.WithMessage(r.err, in.name)
		}
	}
}

// lookahead counts the words of a prefix after the last one that was needed, leaving out blank ones.
//
// The rest of the text can change the last few words of a prefix, and those of an
// added token that the cut fell in. Further back it can change only white space,
// which such a token may take and a pattern may regroup.
type lookahead int

// settled reports whether the rest of the text cannot change the words that were needed.
func (words lookahead) settled(longestAdded int) bool { return int(words) > longestAdded+16 }

// enough reports whether the next word is not needed.
func (r *reader) enough(word text.Text) bool {
	if len(r.tokens) < r.want {
		return false
	}
	if !r.after.settled(r.added.Longest) {
		from := word.Source(0, len(word.Bytes))
		if strings.TrimSpace(r.source[from.Start:from.End]) != "" && len(bytes.Trim(word.Bytes, " ▁")) > 0 {
			r.after++
		}
	}
	return true
}
