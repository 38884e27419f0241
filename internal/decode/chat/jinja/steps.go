package jinja

// step makes a value from the one on its left: an attribute, a subscript, a call, a filter or a test.
type step func(*scope, Value) Value

type steps []step

func (list steps) apply(s *scope, v Value) Value {
	for _, step := range list {
		s.tick()
		v = step(s, v)
	}
	return v
}

func (list steps) after(first expression) expression {
	if len(list) == 0 {
		return first
	}
	return func(s *scope) Value { return list.apply(s, first(s)) }
}

func (p *parser) attribute() step {
	if isNumeral(p.peek(0)) {
		index := numeral(p.next())
		return func(_ *scope, v Value) Value { return item(v, index) }
	}
	name := p.name()
	return func(_ *scope, v Value) Value { return attribute(v, name) }
}

func (p *parser) subscript() step {
	bounds := []expression{constant(nil), constant(nil), constant(nil)}
	if !p.at(":") {
		bounds[0] = p.expression()
		if p.accept("]") {
			return func(s *scope, v Value) Value { return item(v, bounds[0](s)) }
		}
	}
	for i := 1; i < len(bounds) && p.accept(":"); i++ {
		if !p.at(":", "]") {
			bounds[i] = p.expression()
		}
	}
	p.expect("]")
	return func(s *scope, v Value) Value { return s.slice(v, bounds[0](s), bounds[1](s), bounds[2](s)) }
}

func (p *parser) call() step {
	args := p.arguments()
	return func(s *scope, f Value) Value { return invoke(f, args.evaluate(s, nil)) }
}

func invoke(f Value, c call) Value {
	switch f := f.(type) {
	case function:
		return f(c)
	case macro:
		return f.function(c)
	}
	wrongType("a function", f)
	return nil
}

// filter looks its name up only when it runs, as Jinja lets an if pass over one that it lacks.
func (p *parser) filter() step {
	name, args := p.name(), p.arguments()
	return func(s *scope, v Value) Value { return applyFilter(name, args.evaluate(s, v)) }
}

func (p *parser) test() step {
	wanted := !p.accept("not")
	name := p.name()
	var args arguments
	if w := p.peek(0); p.at("[", "{") || isString(w) || isNumeral(w) || isName(w) && !p.at("else", "or", "and") {
		args.positional = []expression{p.postfix()}
	} else {
		args = p.arguments()
	}
	return func(s *scope, v Value) Value { return applyTest(name, args.evaluate(s, v)) == wanted }
}

// arguments are those of a call as it is written.
type arguments struct {
	positional, named []expression
	names             []string
	// spread and spreadNamed follow * and **.
	spread, spreadNamed expression
}

// arguments reads none if no bracket follows.
func (p *parser) arguments() (a arguments) {
	if !p.accept("(") {
		return a
	}
	p.separated(")", func() {
		switch {
		case a.spreadNamed != nil:
			fail("an argument follows **")
		case p.accept("**"):
			a.spreadNamed = p.expression()
		case p.peek(1) == "=":
			a.names = append(a.names, p.name())
			p.next()
			a.named = append(a.named, p.expression())
		case a.spread == nil && p.accept("*"):
			a.spread = p.expression()
		case a.spread != nil || len(a.named) > 0:
			fail("an argument without a name is out of place")
		default:
			a.positional = append(a.positional, p.expression())
		}
	})
	return a
}

func (a arguments) evaluate(s *scope, self Value) call {
	c := call{run: s.run, self: self, args: evaluate(s, a.positional)}
	if a.spread != nil {
		c.args = append(c.args, s.collect(a.spread(s))...)
	}
	for i, v := range evaluate(s, a.named) {
		c.name(Own(a.names[i]), v)
	}
	if a.spreadNamed != nil {
		for _, e := range asDict(a.spreadNamed(s)).entries {
			c.name(asText(e.key), e.value)
		}
	}
	return c
}
