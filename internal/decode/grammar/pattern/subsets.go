package pattern

import (
	"regexp/syntax"
	"slices"
	"unicode"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/work"
)

// atStart is in the state before any character, where \A holds.
const atStart = -1

// matched is the state once a match has been found, after which anything may follow.
var matched = []int32{-2}

// subsets has, as a state, the ways through a program that wait for a character or for the text's end.
type subsets struct {
	ways
	program    *syntax.Prog
	lookaheads []lookahead

	visited        []int // the last round of close that came to each way
	round          int
	stack, waiting []int32
}

func newSubsets(budget *work.Budget, program *syntax.Prog, lookaheads []lookahead) *subsets {
	return &subsets{
		ways:    ways{budget: budget, plain: int32(len(program.Inst)), numbers: map[way]int32{}, lists: map[pending]*pending{}},
		program: program, lookaheads: lookaheads,
	}
}

func (s *subsets) start() []int32 {
	state := slices.Clone(s.close([]int32{int32(s.program.Start)}, syntax.EmptyBeginText))
	if slices.Equal(state, matched) {
		return state
	}
	return append(state, atStart)
}

// close follows the instructions that take no character, where some assertions hold.
func (s *subsets) close(stack []int32, holds syntax.EmptyOp) []int32 {
	s.round++
	s.waiting = s.waiting[:0]
	for len(stack) > 0 {
		number := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for len(s.visited) <= int(number) {
			s.visited = append(s.visited, 0)
		}
		if number < 0 || s.visited[number] == s.round || s.budget.Spend(4) != nil {
			continue
		}
		s.visited[number] = s.round
		w := s.way(number)
		switch inst := &s.program.Inst[w.at]; inst.Op {
		case syntax.InstMatch:
			if w.checks == nil {
				return matched
			}
			s.waiting = append(s.waiting, number)
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			stack = append(stack, s.number(inst.Out, w.checks), s.number(inst.Arg, w.checks))
		case syntax.InstNop:
			stack = append(stack, s.number(inst.Out, w.checks))
		case syntax.InstCapture: // Both ends of a capture add the same check.
			stack = append(stack, s.number(inst.Out, s.with(w.checks, s.lookaheads[inst.Arg/2-1].start(holds))))
		case syntax.InstEmptyWidth:
			if needs := syntax.EmptyOp(inst.Arg); needs&^holds == 0 {
				stack = append(stack, s.number(inst.Out, w.checks))
			} else if needs == syntax.EmptyEndText {
				s.waiting = append(s.waiting, number)
			}
		default:
			s.waiting = append(s.waiting, number)
		}
	}
	s.stack = stack
	slices.Sort(s.waiting)
	return s.waiting
}

func (s *subsets) label(state []int32) int {
	holds := syntax.EmptyEndText
	if slices.Contains(state, atStart) {
		holds |= syntax.EmptyBeginText
	}
	if !slices.Equal(state, matched) {
		state = s.close(slices.Clone(state), holds)
	}
	return labelOf(slices.Equal(state, matched) || slices.ContainsFunc(state, func(number int32) bool {
		w := s.way(number)
		return s.program.Inst[w.at].Op == syntax.InstMatch && w.checks.passes()
	}))
}

func (s *subsets) cuts(state []int32) (cuts []rune) {
	classes := map[*rune]bool{} // the copies of a counted class share its table
	checks := map[check]bool{}
	for _, number := range state {
		if number < 0 {
			continue
		}
		w := s.way(number)
		for p := w.checks; p != nil; p = p.rest {
			if !checks[p.check] {
				checks[p.check] = true
				cuts = p.appendCuts(cuts, p.state)
			}
		}
		switch runes := s.program.Inst[w.at].Rune; {
		case len(runes) == 1:
			// Go turns [Aa] into one letter in any case.
			other := unicode.SimpleFold(runes[0])
			cuts = append(cuts, runes[0], runes[0]+1, other, other+1)
		case len(runes) > 1 && !classes[&runes[0]]:
			classes[&runes[0]] = true
			for i := 0; i < len(runes); i += 2 {
				cuts = append(cuts, runes[i], runes[i+1]+1)
			}
		}
	}
	return cuts
}

func (s *subsets) next(state []int32, r rune) []int32 {
	if slices.Equal(state, matched) {
		return matched
	}
	// A match may also start after this character.
	stack := append(s.stack[:0], int32(s.program.Start))
	for _, number := range state {
		if number < 0 {
			continue
		}
		w := s.way(number)
		switch inst := &s.program.Inst[w.at]; {
		case inst.MatchRune(r):
			w.at = inst.Out
		case inst.Op != syntax.InstMatch:
			continue
		}
		if checks, ok := s.step(w.checks, r); ok {
			stack = append(stack, s.number(w.at, checks))
		}
	}
	return s.close(stack, 0)
}
