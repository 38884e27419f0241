package shape

import (
	"slices"
	"strings"
)

// Part is what an answer is in the middle of.
type Part int

// The parts of an answer.
const (
	Opening Part = iota // white space, and perhaps the start of a marker that counts only there
	Thought
	Text  // free text
	Bound // text or calls that a grammar binds, or what may still become either, or the marker of a thought
)

// State is a place in an answer. It is a value, which no method changes.
type State struct {
	plan     *Plan
	part     Part
	mayThink bool
	tail     string // the end of a part that is not bound, as far as it may be the start of a marker
	ways     [wayCount]way
}

// Change is a marker that a token has completed.
type Change struct {
	Marker string
	// Rest is what the token has after it, and belongs to the next part.
	Rest string
}

// Start returns the state before the answer's first token.
func (p *Plan) Start() State {
	if p.wish.Turn.Thinking {
		return State{plan: p, part: Thought}
	}
	return p.opening(p.wish.Turn.Thought.Open != "")
}

func (p *Plan) opening(mayThink bool) State {
	if !p.bound {
		if p.wish.Turn.Start != "" {
			return State{plan: p, part: Text}
		}
		return State{plan: p, part: Opening, mayThink: mayThink}
	}
	s := State{plan: p, part: Bound, ways: p.starts}
	s.ways[asThought].alive = s.ways[asThought].alive && mayThink
	return s
}

// Part returns the part that the next token goes on with.
func (s State) Part() Part { return s.part }

// Next returns the state after a token, and whether the token may come.
func (s State) Next(token int) (State, Change, bool) {
	switch {
	case slices.Contains(s.plan.ends, token):
		return s, Change{}, s.MayEnd()
	case s.part != Bound:
		after, change := s.search(s.trace(token))
		return after, change, !slices.Contains(s.plan.banned, token)
	}
	for i := range s.ways {
		s.ways[i] = s.ways[i].next(token)
	}
	if w := s.ways[asThought]; w.alive && w.MayEnd() {
		return State{plan: s.plan, part: Thought}, Change{Marker: s.plan.wish.Turn.Thought.Open}, true
	}
	return s, Change{}, s.alive() > 0
}

// markers returns those that end a part which is not bound.
func (s State) markers() []string {
	if s.mayThink {
		return append(s.plan.awaited(s.part), s.plan.wish.Turn.Thought.Open)
	}
	return s.plan.awaited(s.part)
}

// trace returns what a token adds to the text that is searched. Special tokens other than the markers add nothing.
func (s State) trace(token int) string {
	if spelling, _ := s.plan.tokenizer.Token(token); slices.Contains(s.markers(), spelling) {
		return s.plan.traceOf(spelling)
	}
	return s.plan.tokenizer.TokenBytes(token)
}

// search looks for a marker in a part that is not bound.
func (s State) search(trace string) (State, Change) {
	p, text := s.plan, s.tail+trace
	if s.part == Opening {
		text = trimLeft(text)
	}
	longest := 0 // of the text's ends that start a marker
	for _, marker := range s.markers() {
		sought := p.traceOf(marker)
		if at := strings.Index(text, sought); at == 0 || at > 0 && s.part != Opening {
			return s.pass(marker, text[at+len(sought):])
		}
		for n := min(len(sought)-1, len(text)); n > longest; n-- {
			if strings.HasSuffix(text, sought[:n]) {
				longest = n
			}
		}
	}
	if s.part == Opening && longest < len(text) {
		return State{plan: p, part: Text}.search(text)
	}
	s.tail = text[len(text)-longest:]
	return s, Change{}
}

// pass returns the state after a marker. What the same token has after that is dropped if a grammar refuses it.
func (s State) pass(marker, rest string) (State, Change) {
	p, next := s.plan, State{plan: s.plan, part: Bound}
	switch thought := p.wish.Turn.Thought; marker {
	case thought.Open:
		next.part = Thought
	case thought.Close:
		next = p.opening(false)
	default:
		next.ways[asCalls] = p.starts[asCalls].feed(marker)
		if id, ok := p.special[marker]; ok {
			next.ways[asCalls] = p.starts[asCalls].next(id)
		}
	}
	if next.part != Bound {
		after, change := next.search(rest)
		if change.Marker != "" {
			return after, change
		}
		return after, Change{marker, rest}
	}
	after := next
	for i := range after.ways {
		after.ways[i] = after.ways[i].feed(rest)
	}
	if after.alive() == 0 {
		return next, Change{Marker: marker}
	}
	return after, Change{marker, rest}
}

func (s State) alive() (count int) {
	for _, w := range s.ways {
		if w.alive {
			count++
		}
	}
	return count
}

// InText reports whether a bound part can only be text.
func (s State) InText() bool { return s.ways[asText].alive && s.alive() == 1 }

// WholeText reports whether a bound part is a text that fits.
func (s State) WholeText() bool { return s.ways[asText].alive && s.ways[asText].MayEnd() }

// WholeCalls reports whether a bound part is calls, the last of which is whole.
func (s State) WholeCalls() bool { return s.ways[asCalls].alive && s.ways[asCalls].MayEnd() }

// InCalls reports whether a bound part can only be calls.
func (s State) InCalls() bool { return s.ways[asCalls].alive && s.alive() == 1 }

// Unfinished returns the end of a part that is not bound, as far as it may be the start of a marker.
func (s State) Unfinished() string { return s.tail }

// Spell returns what a token adds to a bound part. A special token adds its spelling.
func (p *Plan) Spell(token int) string {
	if text := p.tokenizer.TokenBytes(token); text != "" {
		return text
	}
	spelling, _ := p.tokenizer.Token(token)
	return spelling
}
