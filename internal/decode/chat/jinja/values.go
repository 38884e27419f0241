package jinja

import "math"

// Value is nil for None, a bool, an int, a finite float64, a [Text], a *[Dict], a [List], or one of the types below.
type Value = any

type (
	// undefined says what is missing. It is false and empty, and most other uses of it fail.
	undefined struct{ name string }
	// hugeInt is the digits of a number in JSON that no int holds. It can be printed, but not computed with.
	hugeInt string
	// markup comes from the filters safe and escape. A plain string that is added to it is escaped for HTML.
	markup struct{ Text }
	// namespace is the only value that a template can change.
	namespace struct{ attributes *Dict }
	// generator comes from filters such as select. It can be read only once, has no length, and is always true.
	generator struct{ next iterator }
	function  func(call) Value
	macro     struct{ function }
)

// sequence is any of Python's types that hold items in order.
type sequence struct {
	kind  kind
	items []Value
}

// kind is the name of a sequence's type.
type kind string

const (
	listKind   kind = "list"
	tupleKind  kind = "tuple"
	rangeKind  kind = "range"
	keysKind   kind = "dict_keys"
	valuesKind kind = "dict_values"
	itemsKind  kind = "dict_items"
)

// List returns a list that keeps the slice.
func List(items ...Value) Value { return &sequence{listKind, items} }

func tuple(items ...Value) Value { return &sequence{tupleKind, items} }

// plain reports whether it is a list or a tuple.
func (s *sequence) plain() bool { return s.kind == listKind || s.kind == tupleKind }

func (s *sequence) indexed() bool { return s.plain() || s.kind == rangeKind }

// Dict keeps its keys in the order in which they were first set. The zero value is empty.
type Dict struct {
	entries []entry
	places  map[any]int
}

type entry struct{ key, value Value }

// Set gives a name a value. The name counts as the template's own text.
func (d *Dict) Set(name string, value Value) { d.put(Own(name), value) }

// Update sets all of another's keys.
func (d *Dict) Update(other *Dict) {
	for _, e := range other.entries {
		d.put(e.key, e.value)
	}
}

func (d *Dict) put(key, value Value) {
	h := hash(key)
	if i, ok := d.places[h]; ok {
		d.entries[i].value = value
		return
	}
	if d.places == nil {
		d.places = map[any]int{}
	}
	d.places[h] = len(d.entries)
	d.entries = append(d.entries, entry{key, value})
}

// get takes a key's hash, which for a name is the name.
func (d *Dict) get(hash any) (Value, bool) {
	if i, ok := d.places[hash]; ok {
		return d.entries[i].value, true
	}
	return nil, false
}

// hash returns the same comparable value for keys that are equal.
func hash(key Value) any {
	switch key := key.(type) {
	case nil, int, hugeInt:
		return key
	case bool:
		return integer(key)
	case float64:
		if key == math.Trunc(key) {
			return truncate(key)
		}
		return key
	case Text:
		return key.s
	case markup:
		return key.s
	case undefined:
		return undefined{}
	}
	fail("a key cannot be of type %s", typeName(key))
	return nil
}

func (r *run) view(d *Dict, kind kind) *sequence {
	s := &sequence{kind: kind}
	for _, e := range d.entries {
		switch kind {
		case keysKind:
			s.items = r.append(s.items, e.key)
		case valuesKind:
			s.items = r.append(s.items, e.value)
		default:
			s.items = r.append(s.items, tuple(r.append(nil, e.key, e.value)...))
		}
	}
	return s
}

func typeName(v Value) string {
	switch v := v.(type) {
	case nil:
		return "NoneType"
	case bool:
		return "bool"
	case int:
		return "int"
	case hugeInt:
		return "huge int"
	case float64:
		return "float"
	case Text:
		return "str"
	case markup:
		return "Markup"
	case *sequence:
		return string(v.kind)
	case *Dict:
		return "dict"
	case *namespace:
		return "Namespace"
	case *generator:
		return "generator"
	case *loop:
		return "LoopContext"
	case macro:
		return "Macro"
	case undefined:
		return "Undefined"
	}
	return "function"
}

// wrongType fails, and says so if the cause is that a value is undefined.
func wrongType(wanted string, v Value) {
	mustBeDefined(v)
	fail("%s is needed, not a value of type %s", wanted, typeName(v))
}

func mustBeDefined(v Value) {
	if u, ok := v.(undefined); ok {
		fail("%.100s is undefined", u.name)
	}
}

func is[T any](v Value) bool {
	_, ok := v.(T)
	return ok
}

// asText takes a string, and converts nothing.
func asText(v Value) Text {
	t, ok := v.(Text)
	if !ok {
		wrongType("a string", v)
	}
	return t
}

// unmarked is for the uses in which markup is like any other string.
func unmarked(v Value) Value {
	if m, ok := v.(markup); ok {
		return m.Text
	}
	return v
}

func truth(v Value) bool {
	switch v := unmarked(v).(type) {
	case nil:
		return false
	case bool:
		return v
	case int:
		return v != 0
	case float64:
		return v != 0
	case Text:
		return v.s != ""
	case *sequence, *Dict, undefined:
		return length(v) > 0
	}
	return true
}

func length(v Value) int {
	switch v := unmarked(v).(type) {
	case Text:
		return v.length()
	case *sequence:
		return len(v.items)
	case *Dict:
		return len(v.entries)
	case undefined:
		return 0
	}
	wrongType("a value with a length", v)
	return 0
}
