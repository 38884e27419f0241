package tokenize

import (
	"math"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/template"
)

// Options change one call. Package tokenizer describes the first four.
type Options struct {
	MaxTokens     *int
	NoSpecial     bool
	SpecialAsText bool
	TextSpans     []Span

	// AlsoSpecial are added tokens that stay text in TextSpans, as special ones do.
	AlsoSpecial []string
	// Prompt goes before the first text, and offsets count it. Only the part of the text that is read is copied.
	Prompt string
	// Turn, if it is set, is called before work that takes more than a few milliseconds or megabytes.
	// It waits until that may begin, and returns the function that ends the turn.
	Turn func() (done func(), err error)
}

// Encode returns the tokens of a text, with the model's special tokens around them.
func (t *Tokenizer) Encode(text string, o Options) (_ Encoding, err error) {
	defer func() { err = errors.WithMessage(err, "tokenizer: encode") }()
	r, err := t.begin(t.template.Single, o)
	if err != nil {
		return Encoding{}, err
	}
	defer r.release()
	e, err := r.excerpt(input{name: "the text", prompt: o.Prompt, text: text})
	if err != nil {
		return Encoding{}, err
	}
	return r.assemble(r.cut(e, r.room)), nil
}

var (
	everywhere = []Span{{0, math.MaxInt}}
	errSpans   = errors.New("WithSpecialTokensAsTextIn takes spans of one text, in order and apart")
)

// call is what holds for all the texts of one encoding.
type call struct {
	layout    template.Layout
	specials  int // how many of the layout's are added: all or none
	endsOnce  bool
	room      int    // for the texts' tokens
	maxBytes  int    // that are read of one text
	textSpans []Span // where a special token's spelling is text

	alsoSpecial []string

	turn    func() (func(), error) // nil once it has been taken
	endTurn func()
}

// begin returns a reader for one call, which must release it.
func (t *Tokenizer) begin(layout template.Layout, o Options) (*reader, error) {
	c := call{layout: layout, room: unlimited, maxBytes: math.MaxInt, textSpans: o.TextSpans, turn: o.Turn}
	if !o.NoSpecial {
		if t.unframed != nil {
			return nil, t.unframed
		}
		c.specials, c.endsOnce = layout.Specials(), t.template.EndsOnce
	}
	if o.MaxTokens != nil && *o.MaxTokens < unlimited {
		limit := *o.MaxTokens
		if least := max(c.specials, 1); limit < least {
			return nil, errors.Errorf("WithMaxTokens(%d) is too few, with %d special tokens; allow at least %d", limit, c.specials, least)
		}
		c.room, c.maxBytes = limit-c.specials, spareBytes+limit*spareBytesPerToken
	}
	for i, span := range o.TextSpans {
		if i > 0 && span.Start < o.TextSpans[i-1].End || span.End < span.Start {
			return nil, errors.WithStack(errSpans)
		}
	}
	if o.SpecialAsText || t.SplitsSpecial {
		c.textSpans = everywhere
	} else {
		c.alsoSpecial = o.AlsoSpecial
	}
	return t.reader(c), nil
}

// takeTurn waits for the call's turn at heavy work, which it then keeps to its end.
func (c *call) takeTurn() (err error) {
	if c.turn != nil {
		c.endTurn, err = c.turn()
		c.turn = nil
	}
	return err
}

// assemble lays the texts out.
func (c *call) assemble(texts ...excerpt) Encoding {
	for i, e := range texts {
		if last := len(e.tokens) - 1; c.endsOnce && last >= 0 && int(e.tokens[last].id) == c.layout[len(c.layout)-1].ID {
			texts[i].tokens = e.tokens[:last]
		}
	}
	size, truncated := c.specials, false
	for _, item := range c.layout {
		if !item.Special { // A layout may have a text twice, or leave one out.
			size, truncated = size+len(texts[item.ID].tokens), truncated || texts[item.ID].partial
		}
	}
	numbers, offsets, special := make([]int, 2*size), make([]Span, size), make([]bool, size)
	ids, types := numbers[:size:size], numbers[size:]
	at := 0
	for _, item := range c.layout {
		if !item.Special {
			text := &texts[item.ID]
			for _, token := range text.tokens {
				ids[at], types[at] = int(token.id), item.TypeID
				offsets[at] = Span{text.start + int(token.from.Start), text.start + int(token.from.End)}
				at++
			}
		} else if c.specials > 0 {
			ids[at], types[at], special[at] = item.ID, item.TypeID, true
			at++
		}
	}
	return Encoding{IDs: ids, TypeIDs: types, Offsets: offsets, Special: special, Truncated: truncated}
}
