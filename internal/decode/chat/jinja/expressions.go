package jinja

import "slices"

// expression computes a value. The functions below read one each, from the loosest binding to the tightest.
type expression func(*scope) Value

func constant(v Value) expression { return func(*scope) Value { return v } }

func evaluate(s *scope, list []expression) []Value {
	s.grow(0, len(list), itemBytes)
	values := make([]Value, len(list))
	for i, e := range list {
		values[i] = e(s)
	}
	return values
}

func sequenceOf(kind kind, items []expression) expression {
	return func(s *scope) Value { return &sequence{kind, evaluate(s, items)} }
}

// tuple reads one item, or several with commas.
func (p *parser) tuple(item func() expression) expression {
	items := []expression{item()}
	if !p.at(",") {
		return items[0]
	}
	for p.accept(",") && !p.at(")", "") {
		items = append(items, item())
	}
	return sequenceOf(tupleKind, items)
}

func (p *parser) expression() expression {
	p.enter()
	defer p.leave()
	e := p.or()
	for p.accept("if") {
		then, test, otherwise := e, p.or(), constant(undefined{"an if without else"})
		if p.accept("else") {
			otherwise = p.expression()
		}
		e = func(s *scope) Value {
			if truth(test(s)) {
				return then(s)
			}
			return otherwise(s)
		}
	}
	return e
}

func (p *parser) or() expression { return p.logical("or", true, p.and) }

func (p *parser) and() expression { return p.logical("and", false, p.not) }

// logical gives the first operand whose truth is decisive, or else the last.
func (p *parser) logical(word string, decisive bool, operand func() expression) expression {
	operands := []expression{operand()}
	for p.accept(word) {
		operands = append(operands, operand())
	}
	if len(operands) == 1 {
		return operands[0]
	}
	return func(s *scope) (v Value) {
		for _, e := range operands {
			v = e(s)
			if truth(v) == decisive {
				break
			}
		}
		return v
	}
}

func (p *parser) not() expression {
	if !p.accept("not") {
		return p.comparison()
	}
	e := p.not()
	return func(s *scope) Value { return !truth(e(s)) }
}

func (p *parser) comparison() expression {
	first := p.sum()
	var signs []string
	var operands []expression
	for p.at("==", "!=", "<", "<=", ">", ">=", "in") || p.at("not") && p.peek(1) == "in" {
		sign := p.next()
		if sign == "not" {
			sign += " " + p.next()
		}
		signs, operands = append(signs, sign), append(operands, p.sum())
	}
	if len(signs) == 0 {
		return first
	}
	return func(s *scope) Value {
		left := first(s)
		for i, sign := range signs {
			right := operands[i](s)
			if !s.compare(sign, left, right) {
				return false
			}
			left = right
		}
		return true
	}
}

func (p *parser) sum() expression { return p.binary(p.concatenation, "+", "-") }

func (p *parser) concatenation() expression { return p.binary(p.product, "~") }

func (p *parser) product() expression { return p.binary(p.power, "*", "/", "//", "%") }

func (p *parser) power() expression { return p.binary(p.filtered, "**") }

func (p *parser) binary(operand func() expression, signs ...string) expression {
	first := operand()
	var rest steps
	for p.at(signs...) {
		sign, right := p.next(), operand()
		rest = append(rest, func(s *scope, left Value) Value { return s.operate(sign, left, right(s)) })
	}
	return rest.after(first)
}

func (p *parser) filtered() expression {
	first := p.signed()
	var rest steps
	for {
		switch {
		case p.accept("|"):
			rest = append(rest, p.filter())
		case p.accept("is"):
			rest = append(rest, p.test())
		case p.at("("):
			rest = append(rest, p.call())
		default:
			return rest.after(first)
		}
	}
}

func (p *parser) signed() expression {
	if !p.at("-", "+") {
		return p.postfix()
	}
	factor := 1
	if p.next() == "-" {
		factor = -1
	}
	e := p.signed()
	return func(s *scope) Value { return arithmetic("*", e(s), factor) }
}

func (p *parser) postfix() expression {
	first := p.primary()
	var rest steps
	for {
		switch {
		case p.accept("."):
			rest = append(rest, p.attribute())
		case p.accept("["):
			rest = append(rest, p.subscript())
		case p.at("("):
			rest = append(rest, p.call())
		default:
			return rest.after(first)
		}
	}
}

func (p *parser) primary() expression {
	w := p.next()
	switch {
	case isName(w):
		return p.variable(w)
	case isNumeral(w):
		return constant(numeral(w))
	case isString(w):
		text := unquote(w)
		for isString(p.peek(0)) {
			text += unquote(p.next())
		}
		return constant(Own(text))
	case w == "(":
		e := constant(tuple())
		if !p.at(")") {
			e = p.tuple(p.expression)
		}
		p.expect(")")
		return e
	case w == "[":
		var items []expression
		p.separated("]", func() { items = append(items, p.expression()) })
		return sequenceOf(listKind, items)
	case w == "{":
		return p.dict()
	}
	fail("%s is out of place", w)
	return nil
}

func (p *parser) variable(name string) expression {
	if v, ok := constants[name]; ok {
		return constant(v)
	}
	// Jinja gives these a meaning of its own, unless the template sets them.
	special := name == "self" || p.inMacro && (name == "varargs" || name == "kwargs")
	if name == "caller" {
		p.callers++
	}
	p.frame.reads(name)
	return func(s *scope) Value {
		v := s.lookUp(name)
		if special && is[undefined](v) {
			unsupported("the variable %s", name)
		}
		return v
	}
}

func (p *parser) dict() expression {
	var pairs []expression
	p.separated("}", func() {
		key := p.expression()
		p.expect(":")
		pairs = append(pairs, key, p.expression())
	})
	return func(s *scope) Value {
		s.grow(0, 1, objectBytes)
		d := &Dict{}
		for pair := range slices.Chunk(evaluate(s, pairs), 2) {
			s.tick()
			d.put(pair[0], pair[1])
		}
		return d
	}
}
