package jinja

import (
	"cmp"
	"slices"
	"strings"
)

// operate computes a + b and its like.
func (r *run) operate(sign string, a, b Value) Value {
	switch {
	case sign == "~":
		return r.concat(r.str(a), r.str(b))
	case sign == "%" && is[Text](a):
		return r.percent(asText(a), b)
	case sign == "+" && !isNumber(a):
		return r.add(a, b)
	case sign == "*" && !isNumber(a):
		return r.multiply(a, integer(b))
	case sign == "*" && !isNumber(b):
		return r.multiply(b, integer(a))
	}
	return arithmetic(sign, a, b)
}

func (r *run) add(a, b Value) Value {
	x, _ := a.(*sequence)
	y, _ := b.(*sequence)
	switch {
	case is[Text](a) && is[Text](b):
		return r.concat(asText(a), asText(b))
	case is[Text](unmarked(a)) && is[Text](unmarked(b)):
		return markup{r.concat(r.escape(a).Text, r.escape(b).Text)}
	case x != nil && y != nil && x.plain() && x.kind == y.kind:
		return &sequence{x.kind, r.append(r.append(nil, x.items...), y.items...)}
	}
	mustBeDefined(a)
	mustBeDefined(b)
	fail("values of types %s and %s cannot be added", typeName(a), typeName(b))
	return nil
}

func (r *run) multiply(v Value, count int) Value {
	s, ok := v.(*sequence)
	if !ok || !s.plain() {
		return r.repeat(asText(v), count)
	}
	count = min(max(count, 0), r.largest+1)
	r.grow(0, count*len(s.items), itemBytes)
	return &sequence{s.kind, slices.Repeat(s.items, count)}
}

// compare computes a == b and its like.
func (r *run) compare(sign string, a, b Value) bool {
	switch sign {
	case "==":
		return r.equal(a, b)
	case "!=":
		return !r.equal(a, b)
	case "in":
		return r.contains(b, a)
	case "not in":
		return !r.contains(b, a)
	case "<":
		return r.order(a, b) < 0
	case "<=":
		return r.order(a, b) <= 0
	case ">":
		return r.order(a, b) > 0
	}
	return r.order(a, b) >= 0
}

func (r *run) equal(a, b Value) bool {
	r.enter()
	defer r.leave()
	a, b = unmarked(a), unmarked(b)
	if isNumber(a) && isNumber(b) {
		return orderNumbers(a, b) == 0
	}
	switch a := a.(type) {
	case Text:
		b, ok := b.(Text)
		return ok && a.s == b.s
	case undefined:
		return is[undefined](b)
	case *sequence:
		b, ok := b.(*sequence)
		if ok && !a.indexed() && !b.indexed() {
			unsupported("comparing views of dicts")
		}
		return ok && a.kind == b.kind && slices.EqualFunc(a.items, b.items, r.equal)
	case *Dict:
		b, ok := b.(*Dict)
		return ok && len(a.entries) == len(b.entries) && !slices.ContainsFunc(a.entries, func(e entry) bool {
			other, ok := b.get(hash(e.key))
			return !ok || !r.equal(e.value, other)
		})
	}
	return identical(a, b)
}

// identical is Python's "is". For most values that depends on where Python keeps them.
func identical(a, b Value) bool {
	switch a.(type) {
	case nil, bool, *namespace, *generator, *loop:
		return a == b
	}
	if typeName(a) == typeName(b) {
		unsupported("the identity of values of type %s", typeName(a))
	}
	return false
}

func (r *run) order(a, b Value) int {
	r.enter()
	defer r.leave()
	a, b = unmarked(a), unmarked(b)
	x, _ := a.(*sequence)
	y, _ := b.(*sequence)
	switch {
	case isNumber(a) && isNumber(b):
		return orderNumbers(a, b)
	case is[Text](a) && is[Text](b):
		return strings.Compare(asText(a).s, asText(b).s)
	case x != nil && y != nil && x.plain() && x.kind == y.kind:
		for i := range min(len(x.items), len(y.items)) {
			if !r.equal(x.items[i], y.items[i]) {
				return r.order(x.items[i], y.items[i])
			}
		}
		return cmp.Compare(len(x.items), len(y.items))
	}
	mustBeDefined(a)
	mustBeDefined(b)
	fail("values of types %s and %s cannot be ordered", typeName(a), typeName(b))
	return 0
}

func (r *run) contains(container, v Value) bool {
	r.tick()
	switch container := unmarked(container).(type) {
	case Text:
		return strings.Contains(container.s, asText(unmarked(v)).s)
	case *Dict:
		_, ok := container.get(hash(v))
		return ok
	case *sequence:
		if container.kind == keysKind {
			hash(v) // It fails for what cannot be a key.
		}
	}
	for item := range r.iterate(container).all {
		if r.equal(item, v) {
			return true
		}
	}
	return false
}
