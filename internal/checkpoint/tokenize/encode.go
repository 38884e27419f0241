package tokenize

import (
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/template"
)

// Options change one call. Package tokenizer describes the first four.
type Options struct {
	MaxTokens     *int
	NoSpecial     bool
	SpecialAsText bool
	TextSpans     []Span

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
	e, err := r.excerpt(&input{name: "the text", prompt: o.Prompt, text: text})
	if err != nil {
		return Encoding{}, err
	}
	return r.assemble(r.cut(e, r.room)), nil
}

// Pairs encodes pairs of texts that share the first, such as a query and each of its documents. It is safe to share.
type Pairs struct {
	tokenizer *Tokenizer
	options   Options
	first     *input
	kept      excerpt // all of the first text that any pair can use
}

// Pairs reads the first text, once for all of its pairs.
func (t *Tokenizer) Pairs(first string, o Options) (_ *Pairs, err error) {
	defer func() { err = errors.WithMessage(err, "tokenizer: encode") }()
	if len(o.TextSpans) > 0 {
		return nil, errors.WithStack(errSpans)
	}
	r, err := t.begin(t.template.Pair, o)
	if err != nil {
		return nil, err
	}
	defer r.release()
	p := &Pairs{tokenizer: t, options: o, first: &input{name: "the first text", prompt: o.Prompt, text: first}}
	if p.kept, err = r.excerpt(p.first); err != nil {
		return nil, err
	}
	if p.kept.partial {
		p.kept.tokens = slices.Clone(p.kept.tokens) // They may be the end of many more.
	}
	return p, nil
}

// Encode returns the tokens of the first text and this one, as the model expects them together.
func (p *Pairs) Encode(second string) (_ Encoding, err error) {
	defer func() { err = errors.WithMessage(err, "tokenizer: encode") }()
	r, err := p.tokenizer.begin(p.tokenizer.template.Pair, p.options)
	if err != nil {
		return Encoding{}, err
	}
	defer r.release()
	in := &input{name: "the second text", text: second}
	e, err := r.excerpt(in)
	if err != nil {
		return Encoding{}, err
	}
	a, b, err := r.share(p.first, in, len(p.kept.tokens), len(e.tokens))
	if err != nil {
		return Encoding{}, err
	}
	return r.assemble(r.cut(p.kept, a), r.cut(e, b)), nil
}

var (
	everywhere = []Span{{0, math.MaxInt}}
	errSpans   = errors.New("WithSpecialTokensAsTextIn takes spans of one text, in order and apart")
)

// call is what holds for all the texts of one encoding.
type call struct {
	layout    template.Layout
	specials  int    // how many of the layout's are added: all or none
	room      int    // for the texts' tokens
	maxBytes  int    // that are read of one text
	textSpans []Span // where a special token's spelling is text

	turn    func() (func(), error) // nil once it has been taken
	endTurn func()
}

// begin returns a reader for one call, which must release it.
func (t *Tokenizer) begin(layout template.Layout, o Options) (*reader, error) {
	c := call{layout: layout, room: unlimited, maxBytes: math.MaxInt, textSpans: o.TextSpans, turn: o.Turn}
	if !o.NoSpecial {
		c.specials = layout.Specials()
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
	size, truncated := c.specials, false
	for _, text := range texts {
		size, truncated = size+len(text.tokens), truncated || text.partial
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
	for _, item := range c.layout {
		if !item.Special {
			text := texts[item.ID]
			for _, token := range text.tokens {
				add(int(token.id), item, Span{text.start + int(token.from.Start), text.start + int(token.from.End)})
			}
		} else if c.specials > 0 {
			add(item.ID, item, Span{})
		}
	}
	return e
}
