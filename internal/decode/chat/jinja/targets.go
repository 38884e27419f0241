package jinja

// target is the left side of an assignment, or a loop's variables.
type target struct {
	names []string
	// assign returns the value, or a tuple of its items if it was unpacked.
	assign func(*scope, Value) Value
}

// targets reads one target, or several to unpack a value into.
func (p *parser) targets() target {
	p.enter()
	defer p.leave()
	parts := []target{p.target()}
	if !p.at(",") {
		return parts[0]
	}
	for p.accept(",") && !p.at(")") {
		parts = append(parts, p.target())
	}
	var names []string
	for _, part := range parts {
		names = append(names, part.names...)
	}
	return target{names, func(s *scope, v Value) Value {
		items := s.collect(v)
		if len(items) != len(parts) {
			fail("%d values cannot be unpacked into %d", len(items), len(parts))
		}
		for i, part := range parts {
			items[i] = part.assign(s, items[i])
		}
		return tuple(items...)
	}}
}

func (p *parser) target() target {
	if p.accept("(") {
		inner := p.targets()
		p.expect(")")
		return inner
	}
	name := p.name()
	if _, ok := constants[name]; ok || name == "loop" && p.inLoop {
		fail("%s cannot be set", name)
	}
	if !p.accept(".") {
		return target{[]string{name}, func(s *scope, v Value) Value {
			s.set(name, v)
			return v
		}}
	}
	attribute := p.name()
	p.frame.reads(name)
	return target{nil, func(s *scope, v Value) Value {
		owner := s.lookUp(name)
		n, ok := owner.(*namespace)
		if !ok {
			wrongType("to set an attribute, a namespace", owner)
		}
		s.grow(0, 1, itemBytes)
		n.attributes.Set(attribute, v)
		return v
	}}
}
