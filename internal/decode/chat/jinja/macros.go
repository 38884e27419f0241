package jinja

import "slices"

// definition is a body that Jinja makes a function of.
type definition struct {
	block
	signature params
	defaults  []expression // nil for a parameter that has none
	// takesCaller is set if the body reads the variable caller, which a call block gives it.
	takesCaller bool
}

func (p *parser) macroBlock() statement {
	name := p.name()
	p.frame.sets(name)
	if !p.at("(") {
		fail("a macro needs a list of parameters")
	}
	d := p.parameters()
	p.define(d, "endmacro")
	return func(s *scope) flow {
		s.set(name, d.macro(s))
		return onward
	}
}

func (p *parser) callBlock() statement {
	d := p.parameters()
	callee := p.primary()
	if !p.at("(") {
		unsupported("a call block that does not name a macro")
	}
	args := p.arguments()
	p.define(d, "endcall")
	return output(func(s *scope) Value {
		f, c := callee(s), args.evaluate(s, nil)
		c.name(Own("caller"), d.macro(s))
		return asText(invoke(f, c))
	})
}

// generationBlock marks the assistant's words for training, and here only writes them.
func (p *parser) generationBlock() statement {
	d := &definition{block: block{frame: newFrame()}}
	p.define(d, "endgeneration")
	return output(func(s *scope) Value { return d.call(s, call{run: s.run}) })
}

// parameters starts a definition. It reads none if no bracket follows.
func (p *parser) parameters() *definition {
	d := &definition{block: block{frame: newFrame()}}
	if !p.accept("(") {
		return d
	}
	p.separated(")", func() {
		name := p.name()
		if name == "caller" || slices.ContainsFunc(d.signature, func(other param) bool { return other.name == name }) {
			fail("the name %.40s is taken", name)
		}
		var fallback expression
		if p.at("=") || len(d.defaults) > 0 && d.defaults[len(d.defaults)-1] != nil {
			p.expect("=")
			p.within(d.frame, func() { fallback = p.expression() })
		}
		d.signature, d.defaults = append(d.signature, param{name, omitted{}}), append(d.defaults, fallback)
	})
	return d
}

// define reads a definition's body.
func (p *parser) define(d *definition, ender string) {
	wasInLoop, wasInMacro, callers := p.inLoop, p.inMacro, p.callers
	p.inLoop, p.inMacro = false, true
	p.within(d.frame, func() { d.run, _ = p.body(ender) })
	p.inLoop, p.inMacro = wasInLoop, wasInMacro
	d.takesCaller = p.callers > callers
	if d.takesCaller {
		d.signature, d.defaults = append(d.signature, param{"caller", omitted{}}), append(d.defaults, nil)
	}
}

func (d *definition) macro(outer *scope) macro {
	for kept := outer; kept != nil; kept = kept.parent {
		outer.grow(0, 1+len(kept.frame.hides), itemBytes)
	}
	return macro{func(c call) Value { return d.call(outer, c) }}
}

func (d *definition) call(outer *scope, c call) Text {
	c.enter()
	defer c.leave()
	if d.takesCaller && len(c.args) == len(d.signature) {
		fail("a macro is given an argument too many")
	}
	s, given, line := outer.capturing(d.frame), c.bind(d.signature), c.line
	c.grow(0, len(given), itemBytes)
	for i, v := range given {
		if is[omitted](v) {
			v = undefined{d.signature[i].name}
		}
		s.set(d.signature[i].name, v)
	}
	for i, fallback := range d.defaults {
		if fallback != nil && is[omitted](given[i]) {
			s.set(d.signature[i].name, fallback(s))
		}
	}
	d.run(s)
	s.line = line
	return s.out.text()
}
