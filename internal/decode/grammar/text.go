package grammar

import (
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
)

// freeText is the leaf of an Until rule.
type freeText struct{ *pattern.Strings }

// A reader reads the inside of a JSON string, and its closing quote.
// A raw one reads plain UTF-8 instead, which closes as soon as it is accepted.
type reader struct {
	*pattern.Strings
	raw bool
}

// A place is how far a reader has got.
type place struct {
	state, length int32
	char          partial
}

// A partial is a character of which only some bytes have come.
type partial struct {
	value rune // the bits so far
	high  uint16
	stage stage
	// left counts the bytes or the hexadecimal digits to come, of size in all.
	left, size uint8
}

type stage uint8

const (
	between stage = iota // characters
	inUTF8
	afterBackslash
	inHex
	afterHigh // the first of a pair of surrogates, which is in high
	afterHighBackslash
	inLowHex
)

type outcome uint8

const (
	refused outcome = iota
	inside
	closed
)

const noChar = -1

func (m *machine) stepText(t *thread, r reader, b byte) {
	switch place, _, outcome := r.read(t.place, b); outcome {
	case inside:
		m.keep(t).place = place
	case closed:
		m.finish(t)
	}
}

// read takes one byte. It also returns the character that this completes, or noChar.
func (r reader) read(p place, b byte) (place, rune, outcome) {
	if p.char.stage == between && b < utf8.RuneSelf {
		switch {
		case r.raw || b >= ' ' && b != '"' && b != '\\':
			return r.take(p, rune(b))
		case b == '"' && r.Whole(p.state, int(p.length)):
			return p, noChar, closed
		case b != '\\':
			return p, noChar, refused
		}
	}
	if p.char.stage == afterBackslash && b != 'u' {
		i := strings.IndexByte(`"\bfnrt/`, b)
		if i < 0 || b == '/' && !r.escapesAll() {
			return p, noChar, refused
		}
		return r.take(p, rune("\"\\\b\f\n\r\t/"[i]))
	}

	char, ok := p.char.add(b)
	if !ok {
		return p, noChar, refused
	}
	for _, span := range r.spans(char) {
		switch {
		case span.Lo > span.Hi:
		case char.left == 0:
			return r.take(p, span.Lo)
		case r.mayTake(p, span):
			p.char = char
			return p, noChar, inside
		}
	}
	return p, noChar, refused
}

// take reads a whole character.
func (r reader) take(p place, char rune) (place, rune, outcome) {
	p = place{state: r.Next(p.state, char), length: p.length + 1}
	switch {
	case p.state == pattern.Dead || !r.Live(p.state, int(p.length)):
		return p, char, refused
	case r.raw && r.Whole(p.state, int(p.length)):
		return p, char, closed
	}
	return p, char, inside
}

// mayTake reports whether any of some characters may come next.
func (r reader) mayTake(p place, span pattern.Span) bool {
	for _, e := range r.From(p.state, span.Lo) {
		if e.Lo > span.Hi {
			break
		}
		if r.Live(e.To, int(p.length)+1) {
			return true
		}
	}
	return false
}

// escapesAll is false under a pattern. A date's hyphen is then forced, since it cannot be \u002d.
func (r reader) escapesAll() bool { return r.Automaton == pattern.Any }

var (
	highSurrogates = pattern.Span{Lo: 0xD800, Hi: 0xDBFF}
	lowSurrogates  = pattern.Span{Lo: 0xDC00, Hi: 0xDFFF}
	none           = pattern.Span{Lo: 1}
	// utf8Spans has the code points that take each number of bytes.
	utf8Spans = [...]pattern.Span{2: {Lo: 0x80, Hi: 0x7FF}, 3: {Lo: 0x800, Hi: 0xFFFF}, 4: {Lo: 0x10000, Hi: utf8.MaxRune}}
)

// add returns the character with one more byte, if its syntax allows that. It is complete when nothing is left.
func (c partial) add(b byte) (partial, bool) {
	switch c.stage {
	case between:
		if b == '\\' {
			return partial{stage: afterBackslash, left: 4}, true
		}
		size := uint8(bits.LeadingZeros8(^b))
		return partial{stage: inUTF8, value: rune(b & (0x7F >> size)), left: size - 1, size: size}, 2 <= size && size <= 4
	case inUTF8:
		c.value, c.left = c.value<<6|rune(b&0x3F), c.left-1
		return c, !utf8.RuneStart(b)
	case afterBackslash, afterHighBackslash:
		c.stage++
		return c, b == 'u'
	case afterHigh:
		c.stage++
		return c, b == '\\'
	}
	digit := strings.IndexByte("0123456789abcdefABCDEF", b)
	if digit >= 16 {
		digit -= 6
	}
	c.value, c.left = c.value<<4|rune(digit), c.left-1
	if c.stage == inHex && c.left == 0 && highSurrogates.Lo <= c.value && c.value <= highSurrogates.Hi {
		c = partial{stage: afterHigh, high: uint16(c.value), left: 4}
	}
	return c, digit >= 0
}

// open returns the values that are possible when some of the last bits are still to come.
func (c partial) open(bits uint8) pattern.Span {
	return pattern.Span{Lo: c.value << bits, Hi: (c.value+1)<<bits - 1}
}

// paired returns the characters that pairs of surrogates spell.
func paired(high, low pattern.Span) pattern.Span {
	high, low = high.Clip(highSurrogates), low.Clip(lowSurrogates)
	if high.Len() == 0 || low.Len() == 0 {
		return none
	}
	return pattern.Span{Lo: utf16.DecodeRune(high.Lo, low.Lo), Hi: utf16.DecodeRune(high.Hi, low.Hi)}
}

// spans returns the code points that a character may turn out to be. They may include surrogates, which no automaton takes.
func (r reader) spans(c partial) [5]pattern.Span {
	spans := [...]pattern.Span{none, none, none, none, none}
	switch c.stage {
	case inUTF8:
		spans[0] = c.open(6 * c.left).Clip(utf8Spans[c.size])
	case afterBackslash, inHex:
		units := c.open(4 * c.left)
		spans[0], spans[1] = units, paired(units, lowSurrogates)
		if r.escapesAll() {
			break
		}
		spans[0], spans[2] = units.Clip(pattern.Span{Hi: ' ' - 1}), units.Clip(pattern.Span{Lo: '~' + 1, Hi: utf8.MaxRune})
		if c.stage == afterBackslash {
			spans[3], spans[4] = pattern.Span{Lo: '"', Hi: '"'}, pattern.Span{Lo: '\\', Hi: '\\'}
		}
	default:
		spans[0] = paired(pattern.Span{Lo: rune(c.high), Hi: rune(c.high)}, c.open(4*c.left))
	}
	return spans
}
