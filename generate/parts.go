package generate

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/chat/calls"
	"github.com/ndtorch/ndtorch/internal/decode/shape"
)

// enter starts the part that the state is in. It follows some tokens, and begins with what the last of them had after a marker.
func (p *reply) enter(after []int, rest string) {
	p.waiting, p.bound = nil, nil
	switch p.state.Part() {
	case shape.Bound:
		p.bound, p.edges = []byte(rest), trimmer{begun: !p.plan.Padded}
		return
	case shape.Thought:
		p.thought, p.edges = true, trimmer{holds: true}
		p.text = p.vocabulary.newText(after, p.plan.Stops(shape.Thought))
	default:
		p.edges = trimmer{begun: !p.thought, holds: p.plan.Offer != nil}
		// As a stop string, a marker is held back while it is unfinished, and is then left out.
		p.text = p.vocabulary.newText(after, slices.Concat(p.stop, p.plan.Stops(shape.Text)))
	}
	p.text.held = strings.ToValidUTF8(strings.TrimLeft(rest, shape.Blanks), "")
}

// follow takes a token of an answer that has a plan.
func (p *reply) follow(token int) (stopped bool, err error) {
	part := p.state.Part()
	next, change, ok := p.state.Next(token)
	if !ok {
		return false, errors.Errorf("the token %d does not fit the answer's schema, choices or tools", token)
	}
	p.state = next
	switch {
	case part == shape.Bound && change.Marker == "":
		p.bound = append(p.bound, p.plan.Spell(token)...)
	case part == shape.Opening && change.Marker == "":
		p.wait(token)
		if next.Part() == shape.Text {
			return p.release()
		}
	case part == shape.Text || part == shape.Thought:
		var text string
		if text, stopped, err = p.text.add(token); err != nil {
			return false, err
		}
		if change.Marker != "" {
			text += p.text.flush()
		}
		p.write(part, text)
	}
	if change.Marker != "" {
		p.enter([]int{token}, change.Rest)
		if next.InCalls() && slices.Contains(p.plan.Offer.Opens, change.Marker) {
			p.bound = []byte(change.Marker + change.Rest)
		}
	}
	if next.Part() == shape.Bound {
		return false, p.giveBound(false)
	}
	return stopped && part == shape.Text, nil
}

// wait keeps a token of an opening. White space after a thought is dropped at once, so that no stop string is found in it.
func (p *reply) wait(token int) {
	if !p.thought || len(p.waiting) > 0 || strings.Trim(p.plan.Spell(token), shape.Blanks) != "" {
		p.waiting = append(p.waiting, token)
	}
}

// release makes free text of an opening that was no marker.
func (p *reply) release() (stopped bool, err error) {
	waiting := p.waiting
	p.waiting = nil
	for _, token := range waiting {
		text, stopped, err := p.text.add(token)
		p.write(shape.Text, text)
		if stopped || err != nil {
			return stopped, err
		}
	}
	return false, nil
}

func (p *reply) write(part shape.Part, text string) {
	if part == shape.Thought {
		p.fresh.Reasoning += p.edges.pass(text)
	} else {
		p.fresh.Text += p.edges.pass(text)
	}
}

// giveBound gives out whole calls, or whole characters of text. What may be either waits for the end.
func (p *reply) giveBound(atEnd bool) error {
	switch s := p.state; {
	case s.WholeCalls() && (atEnd || s.InCalls()):
		made, err := p.plan.Offer.Read(string(p.bound))
		for _, call := range made {
			call.ID = calls.ID(p.origin, len(p.allCalls)+len(p.fresh.ToolCalls), call.Name, string(call.Arguments))
			p.fresh.ToolCalls = append(p.fresh.ToolCalls, ToolCall(call))
		}
		p.bound = nil
		return err
	case s.InText() || atEnd && s.WholeText():
		whole := len(bytes.ToValidUTF8(p.bound, nil)) // Only its last character can be unfinished.
		p.write(shape.Text, string(p.bound[:whole]))
		p.bound = p.bound[whole:]
	}
	return nil
}

// finish gives out what was held back. If the answer was cut short, that is not what may be the start of a marker.
func (p *reply) finish(reason Reason) {
	part, unfinished := p.state.Part(), ""
	if reason == ReasonLength {
		unfinished = p.state.Unfinished()
	}
	switch {
	case part == shape.Bound:
		_ = p.giveBound(true) // Read fails only if it and the grammar disagree, and then there is no call.
		return
	case part == shape.Opening && unfinished != "":
		return
	case part == shape.Opening:
		_, _ = p.release() // Decode fails only on tokens that add keeps out.
	}
	p.write(part, strings.TrimSuffix(p.text.flush(), unfinished))
	if part != shape.Thought {
		p.fresh.Text += p.edges.rest()
	}
}

// trimmer takes the white space off the edges of a text that comes in pieces.
type trimmer struct {
	begun bool // There is none to take off its start.
	holds bool // That at its end waits for more text.
	held  []byte
}

func (t *trimmer) pass(text string) string {
	if !t.begun {
		text = strings.TrimLeft(text, shape.Blanks)
		t.begun = text != ""
	}
	if !t.holds {
		return text
	}
	words := strings.TrimRight(text, shape.Blanks)
	blanks := text[len(words):]
	if words != "" {
		words = t.rest() + words
	}
	t.held = append(t.held, blanks...)
	return words
}

// rest gives out the white space that waits.
func (t *trimmer) rest() string {
	held := string(t.held)
	t.held = t.held[:0]
	return held
}
