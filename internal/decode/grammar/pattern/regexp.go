package pattern

import (
	"regexp"
	"regexp/syntax"
	"strings"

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
	translated, lookaheads, err := translate(expression)
	if err != nil {
		return nil, err
	}
	for i := range lookaheads {
		if err := lookaheads[i].compile(budget); err != nil {
			return nil, err
		}
	}
	return compileGo(budget, translated, lookaheads...)
}

// Exactly accepts some texts.
func Exactly(budget *work.Budget, texts []string) (*Automaton, error) {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = regexp.QuoteMeta(text)
	}
	return compileGo(budget, `\A(?:`+strings.Join(quoted, "|")+`)\z`)
}

// compileGo takes an expression in Go's syntax, whose only assertions are \A and \z. Its captures stand for the lookaheads.
func compileGo(budget *work.Budget, expression string, lookaheads ...lookahead) (*Automaton, error) {
	if err := budget.Spend(64 * len(expression)); err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(expression, syntax.Perl)
	if wrong := (*syntax.Error)(nil); errors.As(err, &wrong) {
		return nil, explain(wrong)
	}
	if err := budget.Spend(256 * instructions(tree)); err != nil {
		return nil, err
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, errors.WithStack(err)
	}
	s := newSubsets(budget, program, lookaheads)
	return explore(budget, s, s.start())
}

// explain leaves out the text that Go's error quotes, which is not what the user wrote.
func explain(wrong *syntax.Error) error {
	switch {
	case wrong.Code == syntax.ErrInvalidRepeatSize:
		return errors.New("a count must be in order and at most 1000, with those around it multiplied in; use minLength and maxLength")
	case wrong.Code == syntax.ErrInvalidCharRange && strings.HasPrefix(strings.ToLower(wrong.Expr), `\p`):
		return errors.Errorf(`%.80s is not supported; use a category such as \p{L}, a script, or ranges of characters`, wrong.Expr)
	}
	return errors.New(wrong.Code.String())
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
