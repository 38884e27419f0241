// Package shape follows an answer through its parts: a thought, text that is free or fits a grammar, and calls of tools.
// At each token it says which part that belongs to, and which tokens may come next.
package shape

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/chat"
	"github.com/ndtorch/ndtorch/internal/decode/chat/calls"
	"github.com/ndtorch/ndtorch/internal/decode/grammar"
)

// Wish is what an answer must be like. The zero value is free text.
type Wish struct {
	Turn chat.Turn

	// The text fits Schema, or is one of Choices, together with what the prompt has of it.
	Schema  json.RawMessage
	Choices []string
	// Spaced lets a space, which is not part of that text, come before it.
	Spaced bool

	// Tools may be called. With MustCall, there is no text. With OneCall, there is no second call.
	Tools             []calls.Tool
	MustCall, OneCall bool
}

// Free reports whether the whole answer is text, and nothing binds it.
func (w Wish) Free() bool {
	return w.Schema == nil && w.Choices == nil && w.Turn.Format == nil && w.Turn.Thought == chat.Thought{}
}

// The ways in which a bound answer can go on.
const (
	asText = iota
	asCalls
	asThought
	wayCount
)

// A way is a grammar that the answer has kept to so far, if it is alive.
type way struct {
	grammar.State
	alive bool
}

// Plan is a wish made ready. It does not change.
type Plan struct {
	*Vocabulary
	// Offer reads the calls. It is nil if there can be none.
	Offer *calls.Offer
	// Padded means that white space before a bound text is not part of it.
	Padded bool

	wish   Wish
	bound  bool // There is no free text.
	starts [wayCount]way
	banned []int // the token that would begin a call when there are no tools
}

// Plan fails only by the wish's fault.
func (v *Vocabulary) Plan(w Wish) (*Plan, error) {
	p := &Plan{Vocabulary: v, wish: w, bound: w.Schema != nil || w.Choices != nil || w.MustCall}
	lead := grammar.Literal("")
	if w.Turn.Thought.Open != "" {
		lead = grammar.Space()
	} else if w.Spaced {
		lead = grammar.Optional(grammar.Literal(" "))
	}
	if err := p.planText(lead); err != nil {
		return nil, err
	}
	if err := p.planCalls(lead); err != nil {
		return nil, err
	}
	if p.bound && w.Turn.Thought.Open != "" && !w.Turn.Thinking {
		return p, p.compile(asThought, grammar.Sequence(lead, v.ruleOf(w.Turn.Thought.Open), grammar.Space()))
	}
	return p, nil
}

func (p *Plan) compile(as int, r grammar.Rule) error {
	state, err := p.grammar().Compile(r)
	p.starts[as] = way{state, err == nil}
	return err
}

func (p *Plan) planText(lead grammar.Rule) error {
	w := p.wish
	var rule grammar.Rule
	switch {
	case w.Schema != nil:
		rule = grammar.Schema(w.Schema)
	case w.Choices != nil:
		rule = calls.OneOf(w.Choices)
	default:
		return nil
	}
	start := w.Turn.Start
	p.Padded = start == "" && !slices.ContainsFunc(w.Choices, func(choice string) bool { return trimLeft(choice) != choice })
	if p.Padded {
		rule = grammar.Sequence(lead, rule)
	}
	if err := p.compile(asText, rule); err != nil {
		return err
	}
	p.starts[asText] = p.starts[asText].feed(start)
	if !p.starts[asText].alive {
		return errors.New("no answer that fits can start with the last message; change it, or do not continue it")
	}
	return nil
}

func (p *Plan) planCalls(lead grammar.Rule) error {
	w, format := p.wish, p.wish.Turn.Format
	if len(w.Tools) == 0 {
		if format != nil && !format.Bare {
			if id, ok := p.tokenizer.ID(format.Opens[0]); ok && id < p.size {
				p.banned = []int{id}
			}
		}
		return nil
	}
	if p.bound && w.Turn.Start != "" { // The answer has begun as text.
		return nil
	}
	var err error
	for ; format != nil; format = format.Otherwise {
		if p.Offer, err = format.Offer(w.Tools); err != nil {
			continue
		}
		if err = p.compile(asCalls, grammar.Sequence(lead, p.Offer.Rule(!w.OneCall, p.ruleOf))); err == nil {
			break
		}
	}
	return err
}

// Stops returns the marker, if it is not a special token, that ends a part of free text.
func (p *Plan) Stops(part Part) []string {
	return slices.DeleteFunc(p.awaited(part), func(marker string) bool { return p.traceOf(marker) != marker })
}

// awaited returns the markers that end a part which is not bound, but for that which opens a thought.
func (p *Plan) awaited(part Part) []string {
	switch {
	case part == Thought:
		return []string{p.wish.Turn.Thought.Close}
	case p.Offer != nil && (part == Opening || !p.Offer.Bare):
		return slices.Clone(p.Offer.Opens)
	}
	return nil
}

func (w way) feed(text string) way {
	if w.alive {
		w.State, w.alive = w.Feed(text)
	}
	return w
}

func (w way) next(token int) way {
	if w.alive {
		w.State, w.alive = w.Next(token)
	}
	return w
}

// Blanks are the white space that may stand around the parts of an answer.
const Blanks = " \t\r\n"

func trimLeft(s string) string { return strings.TrimLeft(s, Blanks) }
