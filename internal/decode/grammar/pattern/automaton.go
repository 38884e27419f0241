// Package pattern describes sets of strings: those that a regular expression, a format or a list allows.
// Every value is immutable once it is made.
package pattern

import (
	"encoding/binary"
	"slices"
	"unicode"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/work"
)

// maxStates bounds one automaton. All of it is built at once, so none grows while it is used.
const maxStates = 20000

// ErrStates reports an automaton that would be past the limit.
var ErrStates = errors.Errorf("it needs an automaton of over %d states; use smaller counts", maxStates)

// Dead is the state after a character that no accepted string has there.
const Dead = -1

// Span is the code points from Lo to Hi. It is empty if Lo is the greater.
type Span struct{ Lo, Hi rune }

// Clip returns what two spans share.
func (s Span) Clip(to Span) Span { return Span{max(s.Lo, to.Lo), min(s.Hi, to.Hi)} }

// Len returns the number of code points.
func (s Span) Len() int { return max(0, int(s.Hi-s.Lo)+1) }

// characters are the code points that UTF-8 can hold. No edge has a surrogate.
var characters = [...]Span{{0, 0xD7FF}, {0xE000, unicode.MaxRune}}

// Edge leads to a state on any of some code points.
type Edge struct {
	Span
	To int32
}

// Automaton is a deterministic automaton over code points, which starts in state 0.
// Every edge leads to a state from which some string is accepted.
type Automaton struct {
	edges  [][]Edge // of each state, in order
	labels []int32  // 0 where a string is not accepted
}

// Any accepts every string.
var Any = &Automaton{edges: [][]Edge{{{characters[0], 0}, {characters[1], 0}}}, labels: []int32{1}}

// Label is 0 if a string that ends in the state is not accepted. Otherwise it is 1, or what [Combine] was told.
func (a *Automaton) Label(state int32) int { return int(a.labels[state]) }

// From returns the state's edges, without those that end before r.
func (a *Automaton) From(state int32, r rune) []Edge {
	edges := a.edges[state]
	lo, hi := 0, len(edges)
	for lo < hi {
		if middle := (lo + hi) / 2; edges[middle].Hi < r {
			lo = middle + 1
		} else {
			hi = middle
		}
	}
	return edges[lo:]
}

// Next returns the state after a character.
func (a *Automaton) Next(state int32, r rune) int32 {
	if edges := a.From(state, r); len(edges) > 0 && edges[0].Lo <= r {
		return edges[0].To
	}
	return Dead
}

// Run returns the state after a text.
func (a *Automaton) Run(text string) int32 {
	var state int32
	for _, r := range text {
		state = a.Next(state, r)
		if state == Dead {
			break
		}
	}
	return state
}

// Matches reports whether the text is accepted.
func (a *Automaton) Matches(text string) bool {
	state := a.Run(text)
	return state != Dead && a.labels[state] != 0
}

// acceptsAll reports whether a state accepts, and leads to itself on every character.
func (a *Automaton) acceptsAll(state int32) bool {
	return a.labels[state] != 0 && slices.Equal(a.edges[state], []Edge{{characters[0], state}, {characters[1], state}})
}

// appendCuts adds the code points at which a state's edges start and stop.
func (a *Automaton) appendCuts(cuts []rune, state int32) []rune {
	for _, e := range a.edges[state] {
		cuts = append(cuts, e.Lo, e.Hi+1)
	}
	return cuts
}

// Size is the number of states and edges.
func (a *Automaton) Size() int {
	size := len(a.edges)
	for _, edges := range a.edges {
		size += len(edges)
	}
	return size
}

// Keep returns an automaton for the strings whose labels pass a test.
func (a *Automaton) Keep(keep func(label int) bool) *Automaton {
	labels := slices.Clone(a.labels)
	for state, label := range labels {
		if label != 0 && !keep(int(label)) {
			labels[state] = 0
		}
	}
	if slices.Equal(labels, a.labels) {
		return a
	}
	return trim(a.edges, labels)
}

// never is the distance from a state that leads to no accepted string.
const never = 1 << 30

// distances returns the length of the shortest string that each state accepts.
func distances(edges [][]Edge, labels []int32) []int32 {
	sources := make([][]int32, len(edges))
	distance := make([]int32, len(edges))
	var queue []int32
	for state := range int32(len(edges)) {
		for _, e := range edges[state] {
			if from := sources[e.To]; len(from) == 0 || from[len(from)-1] != state {
				sources[e.To] = append(from, state)
			}
		}
		distance[state] = never
		if labels[state] != 0 {
			distance[state] = 0
			queue = append(queue, state)
		}
	}
	for i := 0; i < len(queue); i++ {
		for _, source := range sources[queue[i]] {
			if distance[source] == never {
				distance[source] = distance[queue[i]] + 1
				queue = append(queue, source)
			}
		}
	}
	return distance
}

// trim drops the edges that lead to no accepted string.
func trim(edges [][]Edge, labels []int32) *Automaton {
	distance := distances(edges, labels)
	a := &Automaton{edges: make([][]Edge, len(edges)), labels: labels}
	for state := range edges {
		for _, e := range edges[state] {
			if distance[e.To] != never {
				a.edges[state] = append(a.edges[state], e)
			}
		}
	}
	if labels[0] == 1 && slices.Equal(a.edges[0], Any.edges[0]) {
		return Any
	}
	return a
}

// A machine is what an automaton is built from. Its states are lists of numbers.
type machine interface {
	label(state []int32) int
	// cuts returns the code points at which the next state may differ from that of the code point before.
	cuts(state []int32) []rune
	// next may return memory that its next call overwrites.
	next(state []int32, r rune) []int32
}

// explore builds the automaton of all the states that a machine reaches.
func explore(budget *work.Budget, m machine, start []int32) (*Automaton, error) {
	var states [][]int32
	var key []byte
	numbers := map[string]int32{}
	number := func(state []int32) int32 {
		key = key[:0]
		for _, n := range state {
			key = binary.LittleEndian.AppendUint32(key, uint32(n))
		}
		if _, known := numbers[string(key)]; !known {
			numbers[string(key)] = int32(len(states))
			states = append(states, slices.Clone(state))
		}
		return numbers[string(key)]
	}
	number(start)

	var edges [][]Edge
	var labels []int32
	for i := 0; i < len(states); i++ {
		if len(states) > maxStates {
			return nil, ErrStates
		}
		cuts := append(m.cuts(states[i]), 0, characters[0].Hi+1, characters[1].Lo, unicode.MaxRune+1)
		if err := budget.Spend(256 + 8*len(cuts)); err != nil {
			return nil, err
		}
		slices.Sort(cuts)
		cuts = slices.Compact(cuts)

		var row []Edge
		for j, lo := range cuts[:len(cuts)-1] {
			if characters[0].Hi < lo && lo < characters[1].Lo {
				continue
			}
			next := m.next(states[i], lo)
			if err := budget.Spend(32 + 8*(len(states[i])+len(next))); err != nil {
				return nil, err
			}
			row = join(row, Edge{Span{lo, cuts[j+1] - 1}, number(next)})
		}
		edges = append(edges, row)
		labels = append(labels, int32(m.label(states[i])))
	}
	// A machine may have cut its last answer short when the budget ran out.
	return trim(edges, labels), budget.Spend(0)
}

// join adds an edge, or widens the last one if that does the same.
func join(edges []Edge, e Edge) []Edge {
	if last := len(edges) - 1; last >= 0 && edges[last].To == e.To && edges[last].Hi+1 == e.Lo {
		edges[last].Hi = e.Hi
		return edges
	}
	return append(edges, e)
}
