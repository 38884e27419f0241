package jinja

// iterator gives the next item, or false at the end.
type iterator func() (Value, bool)

func (next iterator) all(yield func(Value) bool) {
	for {
		item, ok := next()
		if !ok || !yield(item) {
			return
		}
	}
}

func (r *run) iterate(v Value) iterator {
	switch v := unmarked(v).(type) {
	case undefined:
		return r.iterate(List())
	case *Dict:
		return r.iterate(r.view(v, keysKind))
	case *generator:
		return v.next
	case *sequence:
		rest := v.items
		return func() (Value, bool) {
			r.tick()
			if len(rest) == 0 {
				return nil, false
			}
			item := rest[0]
			rest = rest[1:]
			return item, true
		}
	case Text:
		return func() (Value, bool) {
			r.tick()
			char, rest := v.first()
			v = rest
			return char, char.s != ""
		}
	}
	wrongType("a value with items", v)
	return nil
}

// collect returns the items in a new slice.
func (r *run) collect(v Value) (items []Value) {
	for item := range r.iterate(v).all {
		items = r.append(items, item)
	}
	return items
}

// generate returns the items of v as change makes them, without those for which it reports false.
// Each is computed when it is asked for, so change sees what a loop has set in a namespace by then.
func (r *run) generate(v Value, change func(Value) (Value, bool)) *generator {
	r.grow(0, 1, objectBytes)
	var source iterator
	return &generator{func() (Value, bool) {
		r.enter()
		defer r.leave()
		if source == nil {
			source = r.iterate(v)
		}
		for item := range source.all {
			if changed, keep := change(item); keep {
				return changed, true
			}
		}
		return nil, false
	}}
}

// loop is the variable of that name. It reads ahead only as far as the template asks.
type loop struct {
	*run
	source            iterator
	ahead             []Value
	index             int // from 1
	previous, current Value
	lastChanged       Value
}

// peek reports whether it could read one more item ahead.
func (l *loop) peek() bool {
	item, ok := l.source()
	if ok {
		l.ahead = append(l.ahead, item)
	}
	return ok
}

func (l *loop) hasNext() bool { return len(l.ahead) > 0 || l.peek() }

func (l *loop) advance() {
	l.previous, l.current, l.ahead = l.current, l.ahead[0], l.ahead[1:]
	l.index++
}

func (l *loop) remaining() int {
	for l.peek() {
		l.grow(len(l.ahead), 1, itemBytes)
	}
	return len(l.ahead)
}

func (l *loop) attribute(name string) Value {
	switch name {
	case "index":
		return l.index
	case "index0":
		return l.index - 1
	case "revindex":
		return l.remaining() + 1
	case "revindex0":
		return l.remaining()
	case "length":
		return l.index + l.remaining()
	case "first":
		return l.index == 1
	case "last":
		return !l.hasNext()
	case "depth":
		return 1
	case "depth0":
		return 0
	case "previtem":
		return l.previous
	case "nextitem":
		if l.hasNext() {
			return l.ahead[0]
		}
	case "cycle":
		return function(func(c call) Value {
			items := c.rest(1)
			return items[(l.index-1)%len(items)]
		})
	case "changed":
		return function(func(c call) Value {
			before := l.lastChanged
			l.lastChanged = tuple(c.rest(0)...)
			return !l.equal(before, l.lastChanged)
		})
	}
	return undefined{name}
}
