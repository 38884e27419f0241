package tokenize

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/pkg/errors"
)

// EncodePair returns the tokens of two texts, as the model expects them together.
func (t *Tokenizer) EncodePair(a, b string, o Options) (_ Encoding, err error) {
	defer func() { err = errors.WithMessage(err, "tokenizer: encode") }()
	r, err := t.beginPair(o)
	if err != nil {
		return Encoding{}, err
	}
	defer r.release()
	first := firstInput(o.Prompt, a)
	kept, err := r.excerpt(first)
	if err != nil {
		return Encoding{}, err
	}
	return r.pair(first, kept, b)
}

// Pairs encodes pairs of texts that share the first, such as a query and each of its documents. It is safe to share.
type Pairs struct {
	tokenizer *Tokenizer
	options   Options
	first     input
	kept      excerpt // all of the first text that any pair can use
}

// Pairs reads the first text, once for all of its pairs.
func (t *Tokenizer) Pairs(first string, o Options) (_ *Pairs, err error) {
	defer func() { err = errors.WithMessage(err, "tokenizer: encode") }()
	r, err := t.beginPair(o)
	if err != nil {
		return nil, err
	}
	defer r.release()
	p := &Pairs{tokenizer: t, options: o, first: firstInput(o.Prompt, first)}
	p.first.counted = new(atomic.Pointer[tally])
	if p.kept, err = r.excerpt(p.first); err != nil {
		return nil, err
	}
	p.kept.tokens = slices.Clone(p.kept.tokens) // They may be the end of many more.
	return p, nil
}

// Encode is [Tokenizer.EncodePair] of the first text and this one.
func (p *Pairs) Encode(second string) (_ Encoding, err error) {
	defer func() { err = errors.WithMessage(err, "tokenizer: encode") }()
	r, err := p.tokenizer.beginPair(p.options)
	if err != nil {
		return Encoding{}, err
	}
	defer r.release()
	return r.pair(p.first, p.kept, second)
}

func firstInput(prompt, text string) input {
	return input{name: "the first text", prompt: prompt, text: text}
}

func (t *Tokenizer) beginPair(o Options) (*reader, error) {
	if len(o.TextSpans) > 0 {
		return nil, errors.WithStack(errSpans)
	}
	return t.begin(t.template.Pair, o)
}

// pair reads the second text, and lays it out with what was kept of the first.
func (r *reader) pair(first input, kept excerpt, text string) (Encoding, error) {
	second := input{name: "the second text", text: text}
	e, err := r.excerpt(second)
	if err != nil {
		return Encoding{}, err
	}
	a, b, err := r.share(first, second, len(kept.tokens), len(e.tokens))
	if err != nil {
		return Encoding{}, err
	}
	return r.assemble(r.cut(kept, a), r.cut(e, b)), nil
}

// share divides the room between two texts whose excerpts have a and b tokens, as Python's longest_first does.
func (r *reader) share(first, second input, a, b int) (forFirst, forSecond int, err error) {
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

// longer reports whether a has more tokens than b.
func (r *reader) longer(a, b input) (bool, error) {
	if min(a.size(), b.size()) > r.maxBytes {
		return a.size() > b.size(), nil
	}
	if a.size() <= b.size() {
		inA, inB, err := r.countBoth(a, b)
		return inA > inB, err
	}
	inB, inA, err := r.countBoth(b, a)
	return inA > inB, err
}

// countBoth counts all the tokens of the text with fewer bytes, and little more than as many of the other's.
func (r *reader) countBoth(small, large input) (inSmall, inLarge int, err error) {
	if inSmall, err = r.count(small, unlimited); err != nil {
		return 0, 0, err
	}
	inLarge, err = r.count(large, inSmall+1)
	return inSmall, inLarge, err
}

// tally is how many tokens a text was found to have, when no more than want were looked for.
type tally struct{ found, want int }

// count returns how many tokens a text has, or any number from want up if it has as many.
func (r *reader) count(in input, want int) (int, error) {
	counted := cmp.Or(in.counted, new(atomic.Pointer[tally]))
	if last := counted.Load(); last != nil {
		if last.found < last.want || last.found >= want {
			return last.found, nil
		}
		// A text that is in many pairs is read only a few times, however their lengths rise.
		want = max(want, min(4*last.want, unlimited))
	}
	e, err := r.read(in, want)
	if err == nil {
		counted.Store(&tally{len(e.tokens), want})
	}
	return len(e.tokens), err
}
