package sym

import (
	"strconv"
	"strings"

	"github.com/pkg/errors"
)

// Limits on one expression. Most are a few hundred bytes long and under 20 deep, but a sum over the
// sizes of many inputs can be long.
const (
	maxLength = 1 << 20
	maxDepth  = 200
)

// Parse reads either notation that an exported program uses: sympy's, as in
// "Add(Symbol('s0', integer=True), Integer(1))", or Python's, as in "L['x'].size()[0] % 2 == 0".
// In the second, a whole reference to an input becomes a symbol with that text as its name.
func Parse(text string) (*Expr, error) {
	if len(text) > maxLength {
		return nil, errors.Errorf("a symbolic expression of %d bytes is over the limit of %d", len(text), maxLength)
	}
	p := parser{rest: text}
	e := p.expression(bindsOr)
	if p.peek() != "" {
		p.fail("unexpected " + strconv.Quote(p.peek()))
	}
	if p.problem != "" {
		return nil, errors.Errorf("symbolic expression %.80q: %s", text, p.problem)
	}
	return e, nil
}

// A parser sees the end of its text from its first problem on, so every loop stops.
type parser struct {
	rest    string
	depth   int
	problem string
}

func (p *parser) fail(problem string) *Expr {
	if p.problem == "" {
		p.problem = problem
	}
	p.rest = ""
	return Int(0)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func inWord(c byte) bool {
	return c == '_' || c == '.' || isDigit(c) || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// peek returns the next token, or "" at the end.
func (p *parser) peek() string {
	p.rest = strings.TrimLeft(p.rest, " ")
	s := p.rest
	switch {
	case s == "":
		return ""
	case s[0] == '\'' || s[0] == '"':
		for n := 1; n < len(s); n++ {
			switch s[n] {
			case s[0]:
				return s[:n+1]
			case '\\':
				n++
			}
		}
	case inWord(s[0]):
		n := 1
		for n < len(s) && (inWord(s[n]) || isDigit(s[0]) && s[n-1] == 'e' && (s[n] == '-' || s[n] == '+')) {
			n++
		}
		return s[:n]
	case len(s) > 1 && functions[s[:2]] != nil:
		return s[:2]
	}
	return s[:1]
}

func (p *parser) next() string {
	token := p.peek()
	p.rest = p.rest[len(token):]
	return token
}

func (p *parser) accept(token string) bool {
	if p.peek() != token {
		return false
	}
	p.next()
	return true
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.fail("expected " + strconv.Quote(token))
	}
}

// expression reads operands joined by operators that bind at least as tightly as least.
func (p *parser) expression(least int) *Expr {
	defer func(depth int) { p.depth = depth }(p.depth)
	if p.depth++; p.depth > maxDepth {
		return p.fail("nested too deeply")
	}
	left := p.operand()
	var compared *Expr // the right side of the comparison just read
	var last *function // the operator just read
	for {
		token := p.peek()
		if token == "if" && least == bindsOr {
			p.next()
			condition := p.expression(bindsOr)
			p.expect("else")
			return apply(choice, left, condition, p.expression(bindsOr))
		}
		fn := functions[token]
		if fn == nil || fn.name != token || fn.binds < least {
			return left
		}
		p.next()
		// One node folds a run of the same operator, so a long sum is not deep.
		continues := fn == last && fn.binds != bindsCompare
		last = fn
		if !continues {
			p.depth++
		}
		tighter := min(fn.binds+1, bindsPower) // ** groups from the right
		right := p.expression(tighter)
		switch {
		case continues:
			left.args = append(left.args, right)
		case fn.binds == bindsCompare && compared != nil: // a < b < c
			left = apply(functions["and"], left, apply(fn, compared, right))
		default:
			left = apply(fn, left, right)
		}
		compared = nil
		if fn.binds == bindsCompare {
			compared = right
		}
	}
}

func apply(fn *function, args ...*Expr) *Expr { return &Expr{fn: fn, args: args} }

func (p *parser) operand() *Expr {
	token := p.next()
	if value, ok := constants[token]; ok {
		return &Expr{number: value}
	}
	switch {
	case token == "":
		return p.fail("ends early")
	case token == "(":
		e := p.expression(bindsOr)
		p.expect(")")
		return e
	case token == "not":
		return apply(not, p.expression(bindsCompare))
	case token == "-":
		e := p.expression(bindsPower)
		if e.fn == nil && e.symbol == "" {
			return &Expr{number: -e.number}
		}
		return apply(mul, Int(-1), e)
	case isDigit(token[0]):
		return p.number(token)
	case token == "L":
		return p.reference()
	case !inWord(token[0]):
		return p.fail("unexpected " + strconv.Quote(token))
	case p.accept("("):
		return p.call(token)
	}
	return Symbol(token)
}

func (p *parser) number(text string) *Expr {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return p.fail("bad number " + strconv.Quote(text))
	}
	return &Expr{number: value}
}

// reference reads what follows the L in L['x'][0].size()[1].
func (p *parser) reference() *Expr {
	var name strings.Builder
	name.WriteString("L")
	for {
		switch token := p.peek(); {
		case token == "[":
			name.WriteString(p.next())
			if p.accept("-") {
				name.WriteString("-")
			}
			name.WriteString(p.next() + "]")
			p.expect("]")
		case token == "(":
			name.WriteString(p.next() + ")")
			p.expect(")")
		case strings.HasPrefix(token, "."):
			name.WriteString(p.next())
		default:
			return Symbol(name.String())
		}
	}
}

// call reads what follows "name(".
func (p *parser) call(name string) *Expr {
	if name == "Symbol" || name == "Float" {
		text := strings.Trim(p.next(), `'"`)
		for p.peek() != ")" && p.next() != "" { // assumptions, or the precision
		}
		p.expect(")")
		if name == "Float" || text == "" {
			return p.number(text)
		}
		return Symbol(text)
	}
	args := []*Expr{p.expression(bindsOr)}
	for p.accept(",") {
		args = append(args, p.expression(bindsOr))
	}
	p.expect(")")
	fn := functions[name]
	switch {
	case name == "Integer":
		return args[0]
	case fn == nil:
		return p.fail("unknown function " + strconv.Quote(name))
	case len(args) == 1 && fn.unary == nil, len(args) > 1 && fn.fold == nil:
		return p.fail("wrong number of arguments to " + name)
	}
	return apply(fn, args...)
}
