package tokenize

import (
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/template"
)

// Part is some of one text's tokens. It is read once, and may then be in many pairs.
type Part struct{ excerpt }

// Part reads a text, which an error calls by name. MaxTokens counts only the text's own.
func (t *Tokenizer) Part(name, text string, o Options) (Part, error) {
	o.NoSpecial = true
	r, err := t.begin(t.template.Single, o)
	if err != nil {
		return Part{}, err
	}
	defer r.release()
	e, err := r.excerpt(input{name: name, prompt: o.Prompt, text: text})
	return Part{t.cut(e, r.room)}, err
}

// Len counts the tokens.
func (p Part) Len() int { return len(p.tokens) }

// Truncated reports whether the text has more.
func (p Part) Truncated() bool { return p.partial }

// Span returns the bytes of the text that a token stands for.
func (p Part) Span(i int) Span {
	return Span{p.start + int(p.tokens[i].from.Start), p.start + int(p.tokens[i].from.End)}
}

// Continues reports whether a token is of the same word as the one before it.
func (p Part) Continues(i int) bool { return p.tokens[i].continues }

// Slice returns the tokens from one up to another.
func (p Part) Slice(from, to int) Part {
	p.tokens = p.tokens[from:to]
	return p
}

// Cut returns at most n tokens, from the end that the tokenizer keeps.
func (t *Tokenizer) Cut(p Part, n int) Part { return Part{t.cut(p.excerpt, n)} }

// PairRoom returns how many tokens a limit leaves for the two texts of a pair.
func (t *Tokenizer) PairRoom(limit int) (int, error) {
	var texts []int
	for _, item := range t.template.Pair {
		if !item.Special {
			texts = append(texts, item.ID)
		}
	}
	room := limit - t.template.Pair.Specials()
	if len(texts) != 2 || texts[0] == texts[1] {
		return 0, errors.New("the tokenizer's post_processor does not lay out a pair of texts")
	} else if room < 2 {
		return 0, errors.Errorf("a limit of %d tokens leaves no room for two texts", limit)
	}
	return room, nil
}

// Join lays out a pair. It also returns where the tokens of the second begin.
func (t *Tokenizer) Join(first, second Part) (_ Encoding, at int) {
	c := call{layout: t.template.Pair, specials: t.template.Pair.Specials()}
	return c.assemble(first.excerpt, second.excerpt), secondAt(c.layout, first.Len())
}

func secondAt(layout template.Layout, inFirst int) (at int) {
	for _, item := range layout {
		switch {
		case item.Special:
			at++
		case item.ID == 0:
			at += inFirst
		default:
			return at
		}
	}
	return at
}
