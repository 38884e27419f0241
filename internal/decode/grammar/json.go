package grammar

import (
	"github.com/ndtorch/ndtorch/internal/decode/grammar/number"
	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
	"github.com/ndtorch/ndtorch/internal/decode/grammar/schema"
)

// A phase is what an array or an object has just read.
type phase uint8

const (
	afterOpening phase = iota
	afterComma
	inListedKey
	inOtherKey
	afterKey
	afterColon
	afterValue
)

// whitespace is the leaf of a Space rule.
type whitespace struct{}

// A gap is the whitespace so far. It is one space, or up to two newlines and then an indent that suits the depth.
type gap uint8

const (
	noGap gap = iota
	oneNewline
	twoNewlines // and one more for each character of an indent
	fullGap     = 255

	indentPerDepth = 4
	maxDepth       = 9
)

// stepGap keeps the thread if its gap may have one more byte.
func (m *machine) stepGap(t *thread, b byte) bool {
	next := t.gap
	switch {
	case b == '\n' && t.gap < twoNewlines:
		next++
	case b == ' ' && t.gap == noGap:
		next = fullGap
	case (b == ' ' || b == '\t') && t.gap != noGap && t.gap < twoNewlines+indentPerDepth*gap(t.depth+1):
		next = max(t.gap, twoNewlines) + 1
	default:
		return false
	}
	m.keep(t).gap = next
	return true
}

// enterValue gives each part of a value its first byte. It changes t.
func (m *machine) enterValue(t *thread, v *schema.Value, b byte) {
	t.prefix = v.Words.Start()
	m.stepWord(t, v.Words, b)
	switch b {
	case '"':
		for _, s := range v.Strings {
			m.keep(t).node = s
		}
	case '[':
		t.depth = min(t.depth+1, maxDepth)
		for _, a := range v.Arrays {
			m.keep(t).node = a
		}
	case '{':
		t.depth = min(t.depth+1, maxDepth)
		for _, o := range v.Objects {
			m.keep(t).node = o
		}
	default:
		for _, r := range v.Numbers {
			t.node = r
			m.stepNumber(t, r, b)
		}
	}
}

func (m *machine) stepWord(t *thread, words pattern.Words, b byte) {
	prefix, ok := words.Next(t.prefix, b)
	if !ok {
		return
	}
	if !words.Whole(prefix) || prefix.To-prefix.From > 1 {
		m.keep(t).prefix = prefix
	}
	if words.Whole(prefix) {
		m.finish(t)
	}
}

func (m *machine) stepNumber(t *thread, r *number.Range, b byte) {
	if !number.Follows(t.text, b) {
		return
	}
	text := t.text + string(rune(b))
	live, whole := r.Check(text)
	if live {
		m.keep(t).text = text
	}
	if whole {
		m.finish(t)
	}
}

// advance keeps the thread in a new phase.
func (m *machine) advance(t *thread, to phase) *thread {
	next := m.keep(t)
	next.phase, next.gap = to, noGap
	return next
}

// callValue starts an item or a property's value.
func (m *machine) callValue(t *thread, v *schema.Value, b byte) {
	if mayStartValue(v, b) {
		then := *t
		then.phase, then.gap, then.count = afterValue, noGap, t.count+1
		m.call(v, &then)
	}
}

// stepArray and stepObject allow no gap before a comma, so one after a value can only lead to the end.
func (m *machine) stepArray(t *thread, a *schema.Array, b byte) {
	mayEnd := t.phase != afterComma && int(t.count) >= a.Min
	mayGoOn := int(t.count) < a.Max
	switch {
	case b <= ' ':
		if mayEnd || t.phase != afterValue {
			m.stepGap(t, b)
		}
	case b == ']':
		if mayEnd {
			m.finish(t)
		}
	case t.phase != afterValue:
		if mayGoOn {
			m.callValue(t, a.Item(int(t.count)), b)
		}
	case b == ',' && t.gap == noGap && mayGoOn:
		m.advance(t, afterComma)
	}
}

func (m *machine) stepObject(t *thread, o *schema.Object, b byte) {
	switch t.phase {
	case inListedKey:
		m.stepListedKey(t, o, t.prefix, b)
	case inOtherKey:
		m.stepOtherKey(t, o, b)
	case afterKey:
		if b == ':' {
			m.advance(t, afterColon)
		}
	case afterColon:
		if b == ' ' {
			m.stepGap(t, b)
		} else {
			m.callValue(t, t.value, b)
		}
	default:
		m.stepBetweenProperties(t, o, b)
	}
}

func (m *machine) stepBetweenProperties(t *thread, o *schema.Object, b byte) {
	switch b {
	case ' ', '\n', '\t':
		if t.phase != afterValue || o.MayEnd(t.progress) {
			m.stepGap(t, b)
		}
	case '}':
		if t.phase != afterComma && o.MayEnd(t.progress) {
			m.finish(t)
		}
	case ',':
		if t.phase == afterValue && t.gap == noGap && o.MayGoOn(t.progress) {
			m.advance(t, afterComma)
		}
	case '"':
		if t.phase == afterValue {
			return
		}
		m.stepListedKey(t, o, o.Keys.Start(), b)
		if o.MayAdd(t.progress) {
			next := m.advance(t, inOtherKey)
			next.place, next.text = place{}, ""
		}
	}
}

func (m *machine) stepListedKey(t *thread, o *schema.Object, prefix pattern.Prefix, b byte) {
	prefix, ok := o.Keys.Next(prefix, b)
	if !ok {
		return
	}
	for prefix.From < prefix.To && !o.MayList(t.progress, prefix.From) {
		prefix.From++
	}
	switch {
	case o.Keys.Whole(prefix):
		next := m.advance(t, afterKey)
		next.value, next.progress = o.List(t.progress, prefix.From)
	case prefix.From < prefix.To:
		m.advance(t, inListedKey).prefix = prefix
	}
}
