package generate

import (
	"context"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/decode/chat"
	"github.com/ndtorch/ndtorch/internal/decode/chat/calls"
	"github.com/ndtorch/ndtorch/internal/decode/shape"
)

// reply reads one answer's tokens, and parts them into text, thoughts and calls.
type reply struct {
	vocabulary *vocabulary
	stop       []string
	origin     string // what makes its calls' ids its own

	plan  *shape.Plan // nil if the answer is all free text
	state shape.State

	text    *text   // of a part that is not bound
	waiting []int   // the tokens of an opening, which may yet be a marker
	bound   []byte  // what a bound part has, and has not given out
	edges   trimmer // of the present part
	thought bool    // The answer has had one.

	fresh                piece
	allText, allThoughts strings.Builder
	allCalls             []ToolCall
}

// piece is the part of an answer that has just become certain.
type piece struct {
	Text, Reasoning string
	ToolCalls       []ToolCall
}

// begin checks a request, and returns its prompt and the reader of its answer.
func (g *Generator) begin(ctx context.Context, r Request) (prompt, *reply, error) {
	prompt, err := g.prompt(ctx, r, 1)
	if err != nil {
		return prompt, nil, err
	}
	p, err := g.vocabulary.newReply(r, prompt.context(), prompt.turn, g.generation.StopStrings)
	return prompt, p, err
}

// newReply takes the checkpoint's stop strings, which the request's replace.
func (v *vocabulary) newReply(r Request, prompt []int, turn chat.Turn, stop []string) (p *reply, err error) {
	p = &reply{vocabulary: v, stop: stop}
	if len(r.Stop) > 0 {
		p.stop = slices.Clone(r.Stop) // A cancelled call may return before its last token is spelled.
	}
	if len(r.Messages) > 0 && !r.Continue { // An answer in a chat is a text of its own.
		prompt = nil
	}
	if p.plan, err = v.plan(r, turn); err != nil {
		return nil, err
	}
	if p.plan == nil {
		p.text = v.newText(prompt, p.stop)
		return p, nil
	}
	if p.plan.Offer != nil {
		p.origin = calls.ID(turn.Text)
	}
	p.state = p.plan.Start()
	p.enter(prompt, "")
	p.edges.begun = p.edges.begun || r.Continue && turn.Thinking
	return p, nil
}

// fork returns a reply that goes on from the same place by itself. It has nothing of what this one has given.
func (p *reply) fork() *reply {
	fork := *p
	fork.allText, fork.allThoughts, fork.allCalls = strings.Builder{}, strings.Builder{}, nil
	fork.waiting, fork.bound, fork.edges.held = slices.Clone(p.waiting), slices.Clone(p.bound), slices.Clone(p.edges.held)
	if p.text != nil {
		text := *p.text
		text.window = slices.Clone(text.window)
		fork.text = &text
	}
	return &fork
}

// constraint returns what binds the next token, and whether anything can ever bind this answer.
func (p *reply) constraint() (_ shape.State, binds bool) {
	return p.state, p.plan != nil && p.plan.Binds()
}

// add takes the answer's next token. Once it reports a stop string, the answer is over.
func (p *reply) add(token int) (_ piece, stopped bool, err error) {
	if p.plan == nil {
		p.fresh.Text, stopped, err = p.text.add(token)
	} else {
		stopped, err = p.follow(token)
	}
	return p.give(), stopped, err
}

// flush returns what was held back, at the end of the answer.
func (p *reply) flush(reason Reason) piece {
	if p.plan == nil {
		p.fresh.Text = p.text.flush()
	} else {
		p.finish(reason)
	}
	return p.give()
}

func (p *reply) give() piece {
	given := p.fresh
	p.fresh = piece{}
	p.allText.WriteString(given.Text)
	p.allThoughts.WriteString(given.Reasoning)
	for _, call := range given.ToolCalls {
		call.Arguments = slices.Clone(call.Arguments) // The piece is a stream's reader's.
		p.allCalls = append(p.allCalls, call)
	}
	return given
}

// fill gives a result all the pieces.
func (p *reply) fill(r *Result) {
	r.Text, r.Reasoning, r.ToolCalls = p.allText.String(), p.allThoughts.String(), p.allCalls
}

func (c *Chunk) take(p piece) {
	c.Text += p.Text
	c.Reasoning += p.Reasoning
	c.ToolCalls = append(c.ToolCalls, p.ToolCalls...)
}
