package jinja

import (
	"slices"
	"strings"
)

// lacking has, for each type, the attributes that Python gives it and we do not.
var lacking = map[string][]string{
	"str": strings.Fields(`casefold encode expandtabs format_map isdecimal isidentifier isnumeric isprintable istitle maketrans
		swapcase translate`),
	"dict":        {"fromkeys"},
	"range":       {"start", "stop", "step"},
	"dict_keys":   {"isdisjoint", "mapping"},
	"dict_values": {"mapping"},
	"dict_items":  {"isdisjoint", "mapping"},
	"generator":   {"close", "send", "throw", "gi_running", "gi_suspended", "gi_yieldfrom"},
	"Macro":       {"name", "arguments", "caller", "explicit_caller", "catch_kwargs", "catch_varargs"},
	"int":         intAttributes,
	"bool":        intAttributes,
	"huge int":    intAttributes,
	"float":       strings.Fields("as_integer_ratio conjugate fromhex hex imag is_integer real"),
}

var intAttributes = strings.Fields("as_integer_ratio bit_count bit_length conjugate denominator from_bytes imag is_integer numerator real to_bytes")

// changers has the methods that Python's sandbox makes undefined, even where a dict has such a key.
var changers = map[string][]string{
	"dict": strings.Fields("clear pop popitem setdefault update"),
	"list": strings.Fields("append clear extend insert pop remove reverse sort"),
}

// attribute is v.name, which prefers a method to a key.
func attribute(v Value, name string) Value {
	if found, ok := member(v, name); ok {
		return found
	}
	if d, ok := v.(*Dict); ok {
		if found, ok := d.get(name); ok {
			return found
		}
	}
	return undefined{name}
}

// item is v[key], which prefers a key to a method.
func item(v, key Value) Value {
	mustBeDefined(v)
	key = unmarked(key)
	switch v := v.(type) {
	case *Dict:
		if typeName(key) == string(listKind) || is[*Dict](key) {
			break
		}
		if found, ok := v.get(hash(key)); ok {
			return found
		}
	case *sequence:
		if i, ok := position(key, len(v.items)); ok && v.indexed() {
			return v.items[i]
		}
	case Text:
		if i, ok := position(key, v.length()); ok {
			return v.chars(i, i+1)
		}
	case markup:
		unsupported("a subscript of markup")
	}
	name, ok := key.(Text)
	if !ok {
		return undefined{"an item of a " + typeName(v)}
	}
	if found, ok := member(v, name.s); ok {
		return found
	}
	return undefined{name.s}
}

func position(index Value, length int) (int, bool) {
	if !isInteger(index) {
		return 0, false
	}
	i := integer(index)
	if i < 0 {
		i += length
	}
	return i, i >= 0 && i < length
}

// member is Python's getattr, inside the sandbox.
func member(v Value, name string) (Value, bool) {
	mustBeDefined(v)
	if is[markup](v) || strings.HasPrefix(name, "__") && strings.HasSuffix(name, "__") || slices.Contains(lacking[typeName(v)], name) {
		unsupported("the attribute %.40s of a %s", name, typeName(v))
	}
	if slices.Contains(changers[typeName(v)], name) {
		return undefined{name + ", which would change a " + typeName(v) + ","}, true
	}
	var method function
	switch v := v.(type) {
	case *loop:
		return v.attribute(name), true
	case *namespace:
		found, ok := v.attributes.get(name)
		return found, ok && !strings.HasPrefix(name, "_")
	case *Dict:
		method = dictMethod(v, name)
	case *sequence:
		method = sequenceMethod(v, name)
	case Text:
		method = stringMethods[name]
	}
	if method == nil {
		return nil, false
	}
	return function(func(c call) Value { return method(c.on(v)) }), true
}

func asDict(v Value) *Dict {
	d, ok := v.(*Dict)
	if !ok {
		wrongType("a dict", v)
	}
	return d
}

func dictMethod(d *Dict, name string) function {
	switch name {
	case "keys", "values", "items":
		return func(c call) Value { return c.view(asDict(c.alone()), kind("dict_"+name)) }
	case "copy":
		return call.alone // Nothing can change it.
	case "get":
		return func(c call) Value {
			a := c.bind(params{{"", required{}}, {"", nil}})
			if found, ok := d.get(hash(a[0])); ok {
				return found
			}
			return a[1]
		}
	}
	return nil
}

func sequenceMethod(s *sequence, name string) function {
	switch {
	case name == "copy" && s.kind == listKind:
		return call.alone
	case name == "index" && s.indexed():
		return func(c call) Value {
			wanted := c.only()
			i := slices.IndexFunc(s.items, func(item Value) bool { return c.equal(item, wanted) })
			if i < 0 {
				fail("the item is not in the %s", s.kind)
			}
			return i
		}
	case name == "count" && s.indexed():
		return func(c call) Value {
			wanted, count := c.only(), 0
			for _, item := range s.items {
				count += integer(c.equal(item, wanted))
			}
			return count
		}
	}
	return nil
}

// slice is v[start:stop:step].
func (r *run) slice(v, start, stop, step Value) Value {
	s, ok := v.(*sequence)
	if !is[Text](v) && (!ok || !s.indexed()) {
		wrongType("to slice, a string or a list", v)
	}
	n := length(v)
	by := 1
	if step != nil {
		by = min(max(integer(step), -n-1), n+1)
	}
	if by == 0 {
		fail("a slice's step is zero")
	}
	from, to := bound(start, 0, 0, n), bound(stop, n, 0, n)
	if by < 0 {
		from, to = bound(start, n-1, -1, n), bound(stop, -1, -1, n)
	}
	switch {
	case by == 1 && ok:
		return &sequence{s.kind, s.items[from:max(from, to)]}
	case by == 1:
		return asText(v).chars(from, to)
	case ok:
		return &sequence{s.kind, r.every(s.items, from, to, by)}
	}
	return r.join(List(r.every(r.collect(v), from, to, by)...), Text{}, asText)
}

// bound brings a slice's bound between least and least+length.
func bound(v Value, fallback, least, length int) int {
	if v == nil {
		return fallback
	}
	i := integer(v)
	if i < 0 {
		i += length
	}
	return min(max(i, least), least+length)
}

func (r *run) every(items []Value, from, to, by int) (taken []Value) {
	for i := from; by > 0 && i < to || by < 0 && i > to; i += by {
		taken = r.append(taken, items[i])
	}
	return taken
}
