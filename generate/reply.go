package generate

import (
	"context"
	"slices"
	"strings"
)

// reply reads one answer's tokens. It says what may come next, and parts the answer into text, thoughts and calls.
type reply struct {
	text  *text
	whole strings.Builder
}

// piece is the part of an answer that has just become certain.
type piece struct {
	Text, Reasoning string
	ToolCalls       []ToolCall
}

// begin checks a request, and returns its prompt and the reader of its answer.
func (g *Generator) begin(ctx context.Context, r Request) ([]int, *reply, error) {
	prompt, err := g.prompt(ctx, r, 1)
	if err != nil {
		return nil, nil, err
	}
	continued, stop := prompt, g.generation.StopStrings
	if len(r.Messages) > 0 { // An answer in a chat is a text of its own.
		continued = nil
	}
	if len(r.Stop) > 0 {
		stop = slices.Clone(r.Stop) // A cancelled call may return before its last token is spelled.
	}
	return prompt, &reply{text: g.vocabulary.newText(continued, stop)}, nil
}

// add takes the answer's next token. Once it reports a stop string, the answer is over.
func (p *reply) add(token int) (_ piece, stopped bool, _ error) {
	text, stopped, err := p.text.add(token)
	p.whole.WriteString(text)
	return piece{Text: text}, stopped, err
}

// flush returns what was held back, at the end of the answer.
func (p *reply) flush(Reason) piece {
	text := p.text.flush()
	p.whole.WriteString(text)
	return piece{Text: text}
}

// fill gives a result all the pieces.
func (p *reply) fill(r *Result) { r.Text = p.whole.String() }

// bound reports whether only some tokens may come next.
func (p *reply) bound() bool { return false }

// mask has a bit for each token that may come next. It is valid until the next add.
func (p *reply) mask() ([]uint64, error) { return nil, nil }

// forced returns the bytes that must come next.
func (p *reply) forced() []byte { return nil }

// complete reports whether only the end can come next.
func (p *reply) complete() bool { return false }

func (c *Chunk) take(p piece) {
	c.Text += p.Text
	c.Reasoning += p.Reasoning
	c.ToolCalls = append(c.ToolCalls, p.ToolCalls...)
}
