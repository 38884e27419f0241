package grammar

import (
	"slices"
	"sync"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/number"
	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
	"github.com/ndtorch/ndtorch/internal/decode/grammar/schema"
)

// A symbol is a byte, or a token that a rule names.
type symbol int

func tokenSymbol(token int) symbol { return symbol(256 + token) }

func (s symbol) isByte() bool { return s < 256 }

// A thread is one way to read the text so far: a point inside the innermost thing that is open, which is its node.
// Which fields count depends on the node. Nothing that a thread points at ever changes.
type thread struct {
	// A *position, whitespace or *freeText; the *schema.Value for its words; or one of that value's other parts.
	node    any
	callers *caller // go on when the node ends

	phase  phase
	gap    gap
	depth  uint8 // of arrays and objects, as far as it matters to a gap
	count  int32 // of items
	prefix pattern.Prefix
	place  place
	text   string // a number, or the name of an unlisted property, so far

	progress schema.Progress
	names    *name         // of the unlisted properties before
	value    *schema.Value // what the key that has just ended is for
}

// A caller is a list of threads that wait for a value. Threads that start the same value at the same byte share
// its threads, as in Earley's parser, so nested alternatives add up where they would otherwise multiply.
type caller struct {
	thread
	next *caller
}

// A machine moves threads on. It is scratch memory, and not safe to share.
type machine struct {
	// threads is a stack of the results of steps. They are valid until it is cut back.
	threads []thread

	// Within one step:
	calls   index[call]
	callers []*caller // of each call
	resumed index[any]
}

type call struct {
	leaf  any
	depth uint8
}

var machines = sync.Pool{New: func() any { return &machine{} }}

func newMachine() *machine { return machines.Get().(*machine) }

func (m *machine) release() {
	m.threads = m.threads[:0]
	machines.Put(m)
}

// step returns the threads after a symbol, which it puts on the stack.
func (m *machine) step(threads []thread, s symbol) []thread {
	start := len(m.threads)
	for i := range threads {
		if p, ok := threads[i].node.(*position); ok {
			m.stepPosition(p, s)
		} else if s.isByte() {
			m.stepNode(&threads[i], byte(s))
		}
	}
	if len(m.callers) > 0 {
		for i, c := range m.calls.keys {
			m.enter(c, m.callers[i], s)
		}
		m.calls.reset()
		m.callers = m.callers[:0]
	}
	m.resumed.reset()
	return m.threads[start:]
}

// feed is step for several bytes.
func (m *machine) feed(threads []thread, text string) []thread {
	start := len(m.threads)
	for i := 0; i < len(text) && len(threads) > 0; i++ {
		threads = m.step(threads, symbol(text[i]))
		m.threads = append(m.threads[:start], threads...)
		threads = m.threads[start:]
	}
	return threads
}

func (m *machine) allows(threads []thread, s symbol) bool {
	start := len(m.threads)
	allowed := len(m.step(threads, s)) > 0
	m.threads = m.threads[:start]
	return allowed
}

// keep adds a copy of a thread to the step's result. The caller may change it until it keeps another.
func (m *machine) keep(t *thread) *thread {
	m.threads = append(m.threads, *t)
	return &m.threads[len(m.threads)-1]
}

// call starts a leaf with this step's symbol. When that ends, then goes on.
func (m *machine) call(leaf any, then *thread) {
	i, added := m.calls.add(call{leaf, then.depth})
	if added {
		m.callers = append(m.callers, nil)
	}
	m.callers[i] = &caller{*then, m.callers[i]}
}

// finish ends a thread's node with this step's symbol.
func (m *machine) finish(t *thread) {
	if _, added := m.resumed.add(t.callers); !added {
		return
	}
	for c := t.callers; c != nil; c = c.next {
		added := true
		if p, ok := c.node.(*position); ok {
			_, added = m.resumed.add(p)
		}
		if added {
			m.keep(&c.thread)
		}
	}
}

func (m *machine) stepPosition(p *position, s symbol) {
	for _, next := range p.follow {
		if mayStart(next.leaf, s) {
			m.call(next.leaf, &thread{node: next})
		}
	}
}

// mayStart saves most calls that would come to nothing.
func mayStart(leaf any, s symbol) bool {
	switch leaf := leaf.(type) {
	case symbol:
		return leaf == s
	case whitespace:
		return s == ' ' || s == '\n'
	case *schema.Value:
		return s.isByte() && mayStartValue(leaf, byte(s))
	}
	return s.isByte()
}

func mayStartValue(v *schema.Value, b byte) bool {
	if b == '"' && len(v.Strings) > 0 || b == '[' && len(v.Arrays) > 0 || b == '{' && len(v.Objects) > 0 ||
		len(v.Numbers) > 0 && number.Follows("", b) {
		return true
	}
	_, ok := v.Words.Next(v.Words.Start(), b)
	return ok
}

// enter gives a leaf its first symbol.
func (m *machine) enter(c call, callers *caller, s symbol) {
	t := thread{node: c.leaf, callers: callers, depth: c.depth}
	switch leaf := c.leaf.(type) {
	case symbol:
		m.finish(&t)
	case *schema.Value:
		m.enterValue(&t, leaf, byte(s))
	default:
		m.stepNode(&t, byte(s))
	}
}

func (m *machine) stepNode(t *thread, b byte) {
	switch node := t.node.(type) {
	case *schema.Object:
		m.stepObject(t, node, b)
	case *schema.Array:
		m.stepArray(t, node, b)
	case *schema.Value:
		m.stepWord(t, node.Words, b)
	case *number.Range:
		m.stepNumber(t, node, b)
	case *pattern.Strings:
		m.stepText(t, reader{Strings: node}, b)
	case *freeText:
		m.stepText(t, reader{Strings: node.Strings, raw: true}, b)
	case whitespace:
		if m.stepGap(t, b) {
			m.finish(t)
		}
	}
}

// An index numbers its keys. It nearly always has a few, which a list finds faster than a map.
type index[K comparable] struct {
	keys    []K
	numbers map[K]int // of the keys after the first few
}

func (x *index[K]) add(key K) (number int, added bool) {
	const few = 8
	if i := slices.Index(x.keys[:min(few, len(x.keys))], key); i >= 0 {
		return i, false
	}
	if len(x.keys) >= few {
		if i, ok := x.numbers[key]; ok {
			return i, false
		}
		if x.numbers == nil {
			x.numbers = map[K]int{}
		}
		x.numbers[key] = len(x.keys)
	}
	x.keys = append(x.keys, key)
	return len(x.keys) - 1, true
}

func (x *index[K]) reset() {
	if len(x.keys) > 0 {
		x.keys, x.numbers = x.keys[:0], nil
	}
}
