package pattern

import (
	"regexp/syntax"
	"strings"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/work"
)

// A lookahead's own automaton runs beside the way that passed it, to the text's end.

// A lookahead is an expression in Go's syntax, and whether what follows must match it or must not.
type lookahead struct {
	expression string
	wanted     bool

	first, later *Automaton // for the text's start, where \A holds, and for any other place
}

func (l *lookahead) compile(budget *work.Budget) (err error) {
	l.first, err = compileGo(budget, `\A(?:`+l.expression+`)`)
	if err != nil {
		return err
	}
	l.later = l.first
	if strings.Contains(l.expression, `\A`) {
		l.later, err = compileGo(budget, `\A(?:`+strings.ReplaceAll(l.expression, `\A`, `[^`+everything+`]`)+`)`)
	}
	return err
}

func (l *lookahead) start(holds syntax.EmptyOp) check {
	if holds&syntax.EmptyBeginText != 0 {
		return check{Automaton: l.first, wanted: l.wanted}
	}
	return check{Automaton: l.later, wanted: l.wanted}
}

// A check is a lookahead that is under way.
type check struct {
	*Automaton
	state  int32
	wanted bool
}

// pending is a list of checks. Equal lists from one [ways] are the same pointer, and the empty one is nil.
type pending struct {
	check
	rest *pending
}

// passes reports whether the text may end here.
func (p *pending) passes() bool {
	return p == nil || (p.Label(p.state) != 0) == p.wanted && p.rest.passes()
}

// A way is one way to match a text: the instruction that it has come to, and the lookaheads that it passed.
type way struct {
	at     uint32
	checks *pending
}

// ways numbers the ways through one program. A way with no checks has its instruction's number.
type ways struct {
	budget  *work.Budget // explore notices when it has run out
	plain   int32        // how many instructions there are
	checked []way
	numbers map[way]int32
	lists   map[pending]*pending
}

func (w *ways) way(number int32) way {
	if number < w.plain {
		return way{at: uint32(number)}
	}
	return w.checked[number-w.plain]
}

func (w *ways) number(at uint32, checks *pending) int32 {
	if checks == nil {
		return int32(at)
	}
	key := way{at, checks}
	if w.numbers[key] == 0 {
		_ = w.budget.Spend(128)
		w.numbers[key] = w.plain + int32(len(w.checked))
		w.checked = append(w.checked, key)
	}
	return w.numbers[key]
}

// with returns a list that also has a check.
func (w *ways) with(checks *pending, c check) *pending {
	for p := checks; p != nil; p = p.rest {
		_ = w.budget.Spend(1)
		if p.check == c {
			return checks
		}
	}
	key := pending{c, checks}
	_ = w.budget.Spend(16)
	if w.lists[key] == nil {
		_ = w.budget.Spend(128)
		w.lists[key] = new(key)
	}
	return w.lists[key]
}

// step returns the checks after a character, and whether they may still pass.
func (w *ways) step(checks *pending, r rune) (*pending, bool) {
	if checks == nil {
		return nil, true
	}
	rest, ok := w.step(checks.rest, r)
	c := checks.check
	c.state = c.Next(c.state, r)
	switch {
	case !ok || w.budget.Spend(8) != nil:
		return nil, false
	case c.state == Dead:
		return rest, !c.wanted
	case c.acceptsAll(c.state):
		return rest, c.wanted
	}
	return w.with(rest, c), true
}
