package jinja

// statement writes to its scope's output, and says how the loop around it goes on.
type statement func(*scope) flow

type flow int

const (
	onward flow = iota
	nextItem
	outOfLoop
)

// body reads statements up to one of some words, and returns that too. With none, it reads to the template's end.
func (p *parser) body(enders ...string) (_ statement, ender string) {
	p.enter()
	defer p.leave()
	p.accept(":")
	var list []statement
	var lines []int
	for ender == "" {
		p.endOfTag()
		if len(p.tags) == 0 && len(enders) == 0 {
			break
		} else if len(p.tags) == 0 {
			fail("%s is missing", enders[len(enders)-1])
		}
		t := p.tags[0]
		p.tags, p.words, p.line = p.tags[1:], t.words, t.line
		if t.kind == '%' && p.at(enders...) {
			ender = p.next()
		} else if t.kind != 0 || t.text != "" {
			list, lines = append(list, p.statement(t)), append(lines, t.line)
		}
	}
	return func(s *scope) flow {
		for i, run := range list {
			s.line = lines[i]
			if f := run(s); f != onward {
				return f
			}
		}
		return onward
	}, ender
}

// block is a body with variables of its own.
type block struct {
	frame *frame
	run   statement
	ender string
}

// within calls read with a frame as the current one.
func (p *parser) within(f *frame, read func()) {
	outer := p.frame
	p.frame = f
	read()
	p.frame = outer
}

func (p *parser) block(enders ...string) block {
	b := block{frame: newFrame()}
	p.within(b.frame, func() { b.run, b.ender = p.body(enders...) })
	return b
}

func (p *parser) statement(t tag) statement {
	switch t.kind {
	case 0:
		return output(constant(Own(t.text)))
	case '{':
		return output(p.tuple(p.expression))
	}
	keyword := p.name()
	switch keyword {
	case "if":
		return p.ifBlock()
	case "for":
		return p.forBlock()
	case "break":
		return p.jump(keyword, outOfLoop)
	case "continue":
		return p.jump(keyword, nextItem)
	case "set":
		return p.set()
	case "with":
		return p.withBlock()
	case "filter":
		return p.filterBlock()
	case "macro":
		return p.macroBlock()
	case "call":
		return p.callBlock()
	case "generation":
		return p.generationBlock()
	}
	fail("%.40s is out of place, or is not supported", keyword)
	return nil
}

func output(e expression) statement {
	return func(s *scope) flow {
		s.out.add(s.str(e(s)))
		return onward
	}
}

func (p *parser) ifBlock() statement {
	var tests []expression
	var bodies []statement
	p.frame.ifs++
	for ender := "elif"; ender != "endif"; {
		var body statement
		if ender == "elif" {
			tests = append(tests, p.tuple(p.or))
			body, ender = p.body("elif", "else", "endif")
		} else {
			tests = append(tests, constant(true))
			body, ender = p.body("endif")
		}
		bodies = append(bodies, body)
	}
	p.frame.ifs--
	return func(s *scope) flow {
		for i, test := range tests {
			if truth(test(s)) {
				return bodies[i](s)
			}
		}
		return onward
	}
}

func (p *parser) forBlock() statement {
	to := p.targets()
	p.expect("in")
	items := p.tuple(p.or)
	var test expression
	testFrame := newFrame()
	if p.accept("if") {
		p.within(testFrame, func() { test = p.expression() })
	}
	if p.at("recursive") {
		unsupported("a recursive loop")
	}
	wasInLoop := p.inLoop
	p.inLoop = true
	body := p.block("else", "endfor")
	p.inLoop = wasInLoop
	var otherwise block
	if body.ender == "else" {
		otherwise = p.block("endfor")
	}
	return func(s *scope) flow {
		source := items(s)
		if test != nil {
			source = s.generate(source, func(item Value) (Value, bool) {
				inner := s.inner(testFrame)
				item = to.assign(inner, item)
				return item, truth(test(inner))
			})
		}
		if repeat(s, source, to, body) == 0 && otherwise.run != nil {
			return otherwise.run(s.inner(otherwise.frame))
		}
		return onward
	}
}

// repeat runs a loop, and returns how many passes reached the body's end.
func repeat(s *scope, items Value, to target, body block) (whole int) {
	l := &loop{run: s.run, source: s.iterate(items), current: undefined{"previtem"}}
	inner := s.inner(body.frame)
	for f := onward; f != outOfLoop && l.hasNext(); {
		l.advance()
		inner.set("loop", l)
		to.assign(inner, l.current)
		f = body.run(inner)
		if f == onward {
			whole++
		}
		clear(inner.values)
	}
	return whole
}

func (p *parser) jump(keyword string, f flow) statement {
	if !p.inLoop {
		fail("%s is outside a loop", keyword)
	}
	return func(*scope) flow { return f }
}

func (p *parser) set() statement {
	to := p.targets()
	if p.accept("=") {
		value := p.tuple(p.expression)
		p.frame.sets(to.names...)
		return func(s *scope) flow {
			to.assign(s, value(s))
			return onward
		}
	}
	p.frame.sets(to.names...)
	var filters steps
	for p.accept("|") {
		filters = append(filters, p.filter())
	}
	return captured(p.block("endset"), filters, func(s *scope, v Value) { to.assign(s, v) })
}

func (p *parser) filterBlock() statement {
	filters := steps{p.filter()}
	for p.accept("|") {
		filters = append(filters, p.filter())
	}
	return captured(p.block("endfilter"), filters, func(s *scope, v Value) { s.out.add(asText(unmarked(v))) })
}

// captured gives a block's text, after some filters, to use.
func captured(b block, filters steps, use func(*scope, Value)) statement {
	return func(s *scope) flow {
		inner := s.capturing(b.frame)
		f := b.run(inner)
		if f == onward {
			use(s, filters.apply(inner, inner.out.text()))
		}
		return f
	}
}

func (p *parser) withBlock() statement {
	var targets []target
	var values []expression
	for !p.at("") {
		if len(targets) > 0 {
			p.expect(",")
		}
		targets = append(targets, p.targets())
		p.expect("=")
		values = append(values, p.expression())
	}
	body := p.block("endwith")
	return func(s *scope) flow {
		inner := s.inner(body.frame)
		for i, to := range targets {
			to.assign(inner, values[i](s))
		}
		return body.run(inner)
	}
}
