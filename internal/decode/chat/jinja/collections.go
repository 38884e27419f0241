package jinja

import (
	"slices"
	"strconv"
	"strings"
)

// getter follows a path such as "function.name" or "0". A fallback other than none stands for what is undefined on the way.
func (r *run) getter(path, fallback Value) func(Value) Value {
	var keys []Value
	if t, ok := path.(Text); ok {
		keys = r.splitAt(fromLeft, t, ".", -1)
		for i, key := range keys {
			if index, err := strconv.ParseUint(asText(key).s, 10, 31); err == nil {
				keys[i] = int(index)
			}
		}
	} else if path != nil {
		keys = []Value{integer(path)}
	}
	return func(v Value) Value {
		for _, key := range keys {
			r.tick()
			v = item(v, key)
			if fallback != nil && is[undefined](v) {
				v = fallback
			}
		}
		return v
	}
}

// sortKey is a getter that lower-cases strings, unless case matters.
func (r *run) sortKey(path, caseSensitive Value) func(Value) Value {
	get := r.getter(path, nil)
	return func(v Value) Value {
		v = unmarked(get(v))
		if t, ok := v.(Text); ok && !truth(caseSensitive) {
			return r.lower(t)
		}
		return v
	}
}

func items(c call) Value {
	if is[undefined](c.alone()) {
		return c.generate(c.self, keep)
	}
	return c.generate(c.view(asDict(c.self), itemsKind), keep)
}

func keep(v Value) (Value, bool) { return v, true }

func first(c call) Value {
	if item, ok := c.iterate(c.alone())(); ok {
		return item
	}
	return undefined{"the first item"}
}

func last(c call) Value {
	if length(c.alone()) == 0 {
		return undefined{"the last item"}
	}
	if s, ok := c.self.(*sequence); ok {
		return s.items[len(s.items)-1]
	}
	return first(c.on(reverse(c)))
}

func reverse(c call) Value {
	if is[Text](unmarked(c.alone())) {
		return c.slice(c.self, nil, nil, -1)
	}
	items := c.collect(c.self)
	slices.Reverse(items)
	if is[*generator](c.self) {
		return List(items...)
	}
	return c.generate(List(items...), keep)
}

func batch(c call) Value {
	a := c.bind(params{{"linecount", required{}}, {"fill_with", nil}})
	size := integer(a[0])
	if size < 1 {
		unsupported("a batch of %d items", size)
	}
	var batches []Value
	for items := range slices.Chunk(c.collect(c.self), size) {
		for a[1] != nil && len(items) < size {
			items = c.append(items, a[1])
		}
		batches = c.append(batches, List(items...))
	}
	return c.generate(List(batches...), keep)
}

func joinFilter(c call) Value {
	a := c.bind(params{{"d", Text{}}, {"attribute", nil}})
	get := c.getter(a[1], nil)
	return c.join(c.self, c.str(a[0]), func(item Value) Text { return c.str(get(item)) })
}

func sum(c call) Value {
	a := c.bind(params{{"attribute", nil}, {"start", 0}})
	get, total := c.getter(a[0], nil), a[1]
	for item := range c.iterate(c.self).all {
		total = c.operate("+", total, get(item))
		if is[float64](total) { // Python's result depends on its version.
			unsupported("a sum of floats")
		}
	}
	if is[Text](total) {
		fail("strings cannot be summed")
	}
	return total
}

// orEmpty returns self, for the filters that take any false value as an empty list.
func (c call) orEmpty() Value {
	if truth(c.self) {
		return c.self
	}
	return List()
}

func mapFilter(c call) Value {
	if len(c.args) == 0 {
		a := c.bind(params{{"attribute", required{}}, {"default", nil}})
		get := c.getter(a[0], a[1])
		return c.generate(c.orEmpty(), func(item Value) (Value, bool) { return get(item), true })
	}
	name := asText(c.shift()).s
	return c.generate(c.orEmpty(), func(item Value) (Value, bool) { return applyFilter(name, c.on(item)), true })
}

func selector(wanted bool) function {
	return func(c call) Value { return selectBy(c, nil, wanted) }
}

func attributeSelector(wanted bool) function {
	return func(c call) Value {
		path := c.shift()
		return selectBy(c, path, wanted)
	}
}

func selectBy(c call, path Value, wanted bool) Value {
	get, test := c.getter(path, nil), truth
	if len(c.args) > 0 {
		name := asText(c.shift()).s
		test = func(v Value) bool { return applyTest(name, c.on(v)) }
	}
	return c.generate(c.orEmpty(), func(item Value) (Value, bool) { return item, test(get(item)) == wanted })
}

func unique(c call) Value {
	a := c.bind(params{{"case_sensitive", false}, {"attribute", nil}})
	key, seen := c.sortKey(a[1], a[0]), &Dict{}
	return c.generate(c.self, func(item Value) (Value, bool) {
		before := len(seen.entries)
		c.grow(before, 1, itemBytes)
		seen.put(key(item), nil)
		return item, len(seen.entries) > before
	})
}

func extreme(sign string) function {
	return func(c call) Value {
		a := c.bind(params{{"case_sensitive", false}, {"attribute", nil}})
		key := c.sortKey(a[1], a[0])
		var best Value = undefined{"the least or greatest item"}
		var bestKey Value
		for i, item := range c.collect(c.self) {
			if k := key(item); i == 0 || c.compare(sign, k, bestKey) {
				best, bestKey = item, k
			}
		}
		return best
	}
}

func sortFilter(c call) Value {
	a := c.bind(params{{"reverse", false}, {"case_sensitive", false}, {"attribute", nil}})
	paths := []Value{a[2]}
	if t, ok := a[2].(Text); ok && strings.Contains(t.s, ",") {
		paths = c.splitAt(fromLeft, t, ",", -1)
	}
	return c.sorted(c.self, a[0], func(item Value) Value {
		var keys []Value
		for _, path := range paths {
			keys = c.append(keys, c.sortKey(path, a[1])(item))
		}
		return List(keys...)
	})
}

func dictSort(c call) Value {
	a := c.bind(params{{"case_sensitive", false}, {"by", Own("key")}, {"reverse", false}})
	by := slices.Index([]string{"key", "value"}, asText(a[1]).s)
	if by < 0 {
		fail("dictsort sorts by key or by value")
	}
	return c.sorted(c.view(asDict(c.self), itemsKind), a[2], c.sortKey(by, a[0]))
}

func (r *run) sorted(v, reverse Value, key func(Value) Value) Value {
	items := r.collect(v)
	keyed := make([]entry, len(items))
	for i, item := range items {
		keyed[i] = entry{key(item), item}
	}
	direction := 1
	if truth(reverse) {
		direction = -1
	}
	slices.SortStableFunc(keyed, func(a, b entry) int { return direction * r.order(a.key, b.key) })
	for i, e := range keyed {
		items[i] = e.value
	}
	return List(items...)
}
