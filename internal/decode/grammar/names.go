package grammar

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
	"github.com/ndtorch/ndtorch/internal/decode/grammar/schema"
)

// The name of an unlisted property must not be taken: neither that of a listed one, nor one that came before.
// Names are compared with their escapes undone.

// A name is a list of the unlisted properties that an object has so far.
type name struct {
	text   string
	before *name
}

func (m *machine) stepOtherKey(t *thread, o *schema.Object, b byte) {
	place, char, outcome := reader{Strings: o.Others.Names}.read(t.place, b)
	switch outcome {
	case inside:
		text := t.text
		if char != noChar {
			text += string(char)
		}
		if o.Others.Counts == nil || hasFreeName(o.Others, rivals(o.Others, t.names, text), place) {
			next := m.keep(t)
			next.place, next.text = place, text
		}
	case closed:
		if !isTaken(o.Others, t.names, t.text) {
			next := m.advance(t, afterKey)
			next.value, next.progress, next.names = o.Others.Value(place.state), o.Add(t.progress), &name{t.text, t.names}
		}
	}
}

func isTaken(others *schema.Others, names *name, text string) bool {
	for n := names; n != nil; n = n.before {
		if n.text == text {
			return true
		}
	}
	return others.IsListed(text)
}

// rivals returns the rest of each taken name that starts with a text.
func rivals(others *schema.Others, names *name, text string) []string {
	rests := others.ListedAfter(text)
	for n := names; n != nil; n = n.before {
		if rest, ok := strings.CutPrefix(n.text, text); ok {
			rests = append(rests, rest)
		}
	}
	return rests
}

// hasFreeName reports whether more names go on from a place than are taken. A pattern may allow only a few.
func hasFreeName(others *schema.Others, rivals []string, p place) bool {
	if p.char.stage == between {
		return others.Counts[p.state] > len(rivals)
	}
	free := 0
	for _, span := range (reader{Strings: others.Names}).spans(p.char) {
		for _, e := range others.Names.From(p.state, span.Lo) {
			free += e.Clip(span).Len() * others.Counts[e.To]
		}
		for _, rest := range rivals {
			if startsIn(rest, span) {
				free--
			}
		}
	}
	return free > 0
}

func startsIn(text string, span pattern.Span) bool {
	r, _ := utf8.DecodeRuneInString(text)
	return text != "" && span.Lo <= r && r <= span.Hi
}

// mayRunOut reports whether some way on from a thread in a name leads to taken names alone. When unsure, it says yes.
func mayRunOut(others *schema.Others, t *thread) bool {
	if others.Counts == nil {
		return false
	}
	rivals := rivals(others, t.names, t.text)
	if t.place.char.stage != between {
		spans := reader{Strings: others.Names}.spans(t.place.char)
		rivals = slices.DeleteFunc(rivals, func(rest string) bool {
			return !slices.ContainsFunc(spans[:], func(span pattern.Span) bool { return startsIn(rest, span) })
		})
	}
	for _, rest := range rivals {
		state := t.place.state
		for _, r := range rest {
			state = others.Names.Next(state, r)
		}
		if others.Counts[state] <= len(rivals) {
			return true
		}
	}
	return false
}
