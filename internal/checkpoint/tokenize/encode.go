package tokenizer

import (
	"math"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/tokenizer/internal/template"
)

// Encode returns the tokens of a text, with the model's special tokens around them.
// It is an error if the text is not valid UTF-8.
func (t *Tokenizer) Encode(text string, opts ...Option) (Encoding, error) {
	encoding, err := t.encode(t.template.Single, []input{{name: "the text", text: text}}, opts)
	return encoding, errors.WithMessage(err, "tokenizer: encode")
}

// EncodePair returns the tokens of two texts, such as a query and a document, as the model expects them together.
func (t *Tokenizer) EncodePair(a, b string, opts ...Option) (Encoding, error) {
	inputs := []input{{name: "the first text", text: a}, {name: "the second text", text: b}}
	encoding, err := t.encode(t.template.Pair, inputs, opts)
	return encoding, errors.WithMessage(err, "tokenizer: encode")
}

var everywhere = []Span{{0, math.MaxInt}}

// input is one text of a call, and the tokens read from it so far.
type input struct {
	name, text string
	tokens     []token
	partial    bool // there is more text than the tokens cover
}

func (t *Tokenizer) encode(layout template.Layout, inputs []input, opts []Option) (Encoding, error) {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	specials := layout.Specials()
	if o.noSpecial {
		specials = 0
	}
	if least := max(specials, 1); o.limited && o.maxTokens < least {
		return Encoding{}, errors.Errorf("WithMaxTokens(%d) is too few, with %d special tokens; allow at least %d", o.maxTokens, specials, least)
	}
	for i, span := range o.textSpans {
		if len(inputs) > 1 || i > 0 && span.Start < o.textSpans[i-1].End || span.End < span.Start {
			return Encoding{}, errors.New("WithSpecialTokensAsTextIn takes spans of one text, in order and apart")
		}
	}
	for _, in := range inputs {
		if err := in.checkUTF8(); err != nil {
			return Encoding{}, err
		}
	}

	r := t.reader()
	defer r.release()
	r.textSpans, r.maxBytes = o.textSpans, math.MaxInt
	if o.specialAsText {
		r.textSpans = everywhere
	}
	room := unlimited
	if o.limited && o.maxTokens < unlimited {
		room, r.maxBytes = o.maxTokens-specials, spareBytes+o.maxTokens*spareBytesPerToken
	}
	if err := r.fit(inputs, room); err != nil {
		return Encoding{}, err
	}
	return assemble(layout, inputs, specials), nil
}

func (in *input) checkUTF8() error {
	if utf8.ValidString(in.text) {
		return nil
	}
	for i := 0; ; {
		r, size := utf8.DecodeRuneInString(in.text[i:])
		if r == utf8.RuneError && size == 1 {
			return errors.Errorf("%s is not valid UTF-8 at byte %d (%#02x); convert it to UTF-8, or mend it with strings.ToValidUTF8", in.name, i, in.text[i])
		}
		i += size
	}
}

// assemble lays the texts out, with the layout's special tokens unless specials is 0.
func assemble(layout template.Layout, inputs []input, specials int) Encoding {
	size, truncated := specials, false
	for _, in := range inputs {
		size, truncated = size+len(in.tokens), truncated || in.partial
	}
	e := Encoding{
		IDs: make([]int, 0, size), TypeIDs: make([]int, 0, size), Offsets: make([]Span, 0, size),
		Special: make([]bool, 0, size), Truncated: truncated,
	}
	add := func(id int, item template.Item, span Span) {
		e.IDs = append(e.IDs, id)
		e.TypeIDs = append(e.TypeIDs, item.TypeID)
		e.Offsets = append(e.Offsets, span)
		e.Special = append(e.Special, item.Special)
	}
	for _, item := range layout {
		if !item.Special {
			for _, token := range inputs[item.ID].tokens {
				add(int(token.id), item, Span{int(token.from.Start), int(token.from.End)})
			}
		} else if specials > 0 {
			add(item.ID, item, Span{})
		}
	}
	return e
}
