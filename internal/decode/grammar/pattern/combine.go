package pattern

import (
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/work"
)

// Combine runs several automata side by side. A string's label is chosen from which of them accept it.
func Combine(budget *work.Budget, parts []*Automaton, label func(accepted []bool) int) (*Automaton, error) {
	return explore(budget, &product{parts: parts, choose: label}, make([]int32, len(parts)))
}

// Intersect accepts the strings that all the parts accept.
func Intersect(budget *work.Budget, parts ...*Automaton) (*Automaton, error) {
	switch len(parts) {
	case 0:
		return Any, nil
	case 1:
		return parts[0], nil
	}
	return Combine(budget, parts, func(accepted []bool) int { return labelOf(!slices.Contains(accepted, false)) })
}

// Unite accepts the strings that any of the parts accepts.
func Unite(budget *work.Budget, parts ...*Automaton) (*Automaton, error) {
	return Combine(budget, parts, func(accepted []bool) int { return labelOf(slices.Contains(accepted, true)) })
}

func labelOf(accepted bool) int {
	if accepted {
		return 1
	}
	return 0
}

// A product's state is the state of each part.
type product struct {
	parts  []*Automaton
	choose func(accepted []bool) int
	after  []int32
}

func (p *product) label(state []int32) int {
	accepted := make([]bool, len(state))
	for i, s := range state {
		accepted[i] = s != Dead && p.parts[i].labels[s] != 0
	}
	return p.choose(accepted)
}

func (p *product) cuts(state []int32) (cuts []rune) {
	for i, s := range state {
		if s != Dead {
			cuts = p.parts[i].appendCuts(cuts, s)
		}
	}
	return cuts
}

func (p *product) next(state []int32, r rune) []int32 {
	p.after = append(p.after[:0], state...)
	for i, s := range state {
		if s != Dead {
			p.after[i] = p.parts[i].Next(s, r)
		}
	}
	return p.after
}

// Until accepts the strings that have end at their end, and nowhere before.
func Until(budget *work.Budget, end string) (*Automaton, error) {
	return explore(budget, terminator([]rune(end)), []int32{0})
}

// A terminator's state is how much of it the text ends with.
type terminator []rune

func (t terminator) label(state []int32) int { return labelOf(int(state[0]) == len(t)) }

func (t terminator) cuts([]int32) (cuts []rune) {
	for _, r := range t {
		cuts = append(cuts, r, r+1)
	}
	return cuts
}

func (t terminator) next(state []int32, r rune) []int32 {
	if state[0] == Dead || int(state[0]) == len(t) {
		return []int32{Dead}
	}
	text := append(slices.Clone(t[:state[0]]), r)
	for !strings.HasPrefix(string(t), string(text)) {
		text = text[1:]
	}
	return []int32{int32(len(text))}
}

// A counter's state is the length of the text, up to where that no longer matters.
type counter struct{ min, max int }

func (c counter) label(state []int32) int { return labelOf(int(state[0]) >= c.min) }

func (counter) cuts([]int32) []rune { return nil }

func (c counter) next(state []int32, _ rune) []int32 {
	switch length := int(state[0]); {
	case length == Dead || length == c.max:
		return []int32{Dead}
	case length == c.min && c.max == Unbounded:
		return state
	}
	return []int32{state[0] + 1}
}
