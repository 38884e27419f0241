package pattern

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/work"
)

// MaxBytes bounds the text of one regular expression.
const MaxBytes = 16 << 10

// Compile accepts the strings in which an ECMA-262 regular expression, with the flag u, finds a match.
func Compile(budget *work.Budget, expression string) (*Automaton, error) {
	if len(expression) > MaxBytes {
		return nil, errors.Errorf("it has %d bytes, and the limit is %d", len(expression), MaxBytes)
	}
	// Each of Unicode's classes is a table of some kilobytes.
	if err := budget.Spend(32 << 10 * strings.Count(strings.ToLower(expression), `\p`)); err != nil {
		return nil, err
	}
	conditions, err := translate(expression)
	if err != nil {
		return nil, err
	}
	parts, wanted := make([]*Automaton, len(conditions)), make([]bool, len(conditions))
	for i, c := range conditions {
		wanted[i] = c.wanted
		parts[i], err = compileGo(budget, c.expression)
		if err != nil {
			return nil, err
		}
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	return Combine(budget, parts, func(accepted []bool) int { return labelOf(slices.Equal(accepted, wanted)) })
}

// Exactly accepts some texts.
func Exactly(budget *work.Budget, texts []string) (*Automaton, error) {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = regexp.QuoteMeta(text)
	}
	return compileGo(budget, `\A(?:`+strings.Join(quoted, "|")+`)\z`)
}

// compileGo takes an expression in Go's syntax, whose only assertions are \A and \z.
func compileGo(budget *work.Budget, expression string) (*Automaton, error) {
	if err := budget.Spend(64 * len(expression)); err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(expression, syntax.Perl)
	if wrong := (*syntax.Error)(nil); errors.As(err, &wrong) {
		if wrong.Code == syntax.ErrInvalidRepeatSize {
			return nil, errors.New("a count must be in order and at most 1000, with those around it multiplied in; use minLength and maxLength")
		}
		return nil, errors.New(wrong.Code.String())
	}
	if err := budget.Spend(256 * instructions(tree)); err != nil {
		return nil, err
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, errors.WithStack(err)
	}
	s := &subsets{budget: budget, program: program, visited: make([]int, len(program.Inst))}
	start := slices.Clone(s.close([]int32{int32(program.Start)}, syntax.EmptyBeginText))
	if !slices.Equal(start, matched) {
		start = append(start, atStart)
	}
	return explore(budget, s, start)
}

// instructions estimates the size of an expression once its counts are written out.
func instructions(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += instructions(sub)
	}
	return size * max(1, tree.Min, tree.Max)
}

// atStart is in the state before any character, where \A holds.
const atStart = -1

// matched is the state once a match has been found, after which anything may follow.
var matched = []int32{-2}

// subsets has, as a state, the instructions of a program that wait for a character or for the text's end.
type subsets struct {
	budget  *work.Budget
	program *syntax.Prog

	visited        []int // the last round of close that came to each instruction
	round          int
	stack, waiting []int32
}

// close follows the instructions that take no character, where some assertions hold.
func (s *subsets) close(stack []int32, holds syntax.EmptyOp) []int32 {
	s.round++
	s.waiting = s.waiting[:0]
	for len(stack) > 0 {
		at := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if at < 0 || s.visited[at] == s.round {
			continue
		}
		s.visited[at] = s.round
		_ = s.budget.Spend(4) // explore notices when it has run out
		switch inst := &s.program.Inst[at]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			stack = append(stack, int32(inst.Out), int32(inst.Arg))
		case syntax.InstNop, syntax.InstCapture:
			stack = append(stack, int32(inst.Out))
		case syntax.InstEmptyWidth:
			if needs := syntax.EmptyOp(inst.Arg); needs&^holds == 0 {
				stack = append(stack, int32(inst.Out))
			} else if needs == syntax.EmptyEndText {
				s.waiting = append(s.waiting, at)
			}
		default:
			s.waiting = append(s.waiting, at)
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
	return labelOf(slices.Equal(state, matched) || slices.Equal(s.close(slices.Clone(state), holds), matched))
}

func (s *subsets) cuts(state []int32) (cuts []rune) {
	classes := map[*rune]bool{} // the copies of a counted class share its table
	for _, at := range state {
		if at < 0 {
			continue
		}
		switch runes := s.program.Inst[at].Rune; {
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
	for _, at := range state {
		if at >= 0 && s.program.Inst[at].MatchRune(r) {
			stack = append(stack, int32(s.program.Inst[at].Out))
		}
	}
	return s.close(stack, 0)
}
