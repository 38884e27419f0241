// Package text holds text that remembers, through every rewrite, where each byte came from.
package text

import (
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/chars"
)

// Span is a range of bytes.
type Span struct{ Start, End int32 }

// Text is valid UTF-8. It is never changed in place, so parts of it may be shared.
type Text struct {
	Bytes []byte
	From  []Span // for each byte, the character of the original that it came from
}

// Slice returns the bytes from start up to end.
func (t Text) Slice(start, end int) Text { return Text{t.Bytes[start:end], t.From[start:end]} }

// Source returns the part of the original that the bytes from start up to end came from.
func (t Text) Source(start, end int) Span {
	// BPE counts a byte-fallback affix as text, and so can point past the word.
	last := len(t.From) - 1
	return Span{t.From[min(start, last)].Start, t.From[min(end-1, last)].End}
}

// Before returns the source of the byte before i, which inserted text takes as its own.
func (t Text) Before(i int) Span {
	if i == 0 {
		return Span{t.From[0].Start, t.From[0].Start}
	}
	return t.From[i-1]
}

// IsASCII reports whether every character is one byte.
func (t Text) IsASCII() bool {
	for _, b := range t.Bytes {
		if b >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// Arena builds texts, one at a time, in memory that is used again after Reset.
type Arena struct {
	bytes []byte
	from  []Span
	start int
	edits []Edit
}

const blockSize = 16 << 10

// Reset ends the life of every text built so far.
func (a *Arena) Reset() { a.bytes, a.from = a.bytes[:0], a.from[:0] }

// Begin starts a text that is expected to have about size bytes.
func (a *Arena) Begin(size int) {
	if cap(a.bytes)-len(a.bytes) < size {
		size = max(size+size/8, blockSize)
		a.bytes, a.from = make([]byte, 0, size), make([]Span, 0, size)
	}
	a.start = len(a.bytes)
}

// End returns the text written since Begin.
func (a *Arena) End() Text { return Text{a.bytes[a.start:], a.from[a.start:]} }

// Rune writes one character.
func (a *Arena) Rune(r rune, from Span) {
	if r < utf8.RuneSelf {
		a.byte(byte(r), from)
		return
	}
	var encoded [utf8.UTFMax]byte
	for _, b := range utf8.AppendRune(encoded[:0], r) {
		a.byte(b, from)
	}
}

// byte appends in separate statements, which the compiler turns into a change of length with no write barrier.
func (a *Arena) byte(b byte, from Span) {
	a.bytes = append(a.bytes, b)
	a.from = append(a.from, from)
}

// String writes characters that have one source.
func (a *Arena) String(s string, from Span) {
	for i := range len(s) {
		a.byte(s[i], from)
	}
}

// Copy writes t unchanged.
func (a *Arena) Copy(t Text) {
	a.bytes, a.from = append(a.bytes, t.Bytes...), append(a.from, t.From...)
}

// Original returns s as its own source.
func (a *Arena) Original(s string) Text {
	a.Begin(len(s))
	a.bytes = append(a.bytes, s...)
	from := a.from
	for i, r := range s {
		size := utf8.RuneLen(r)
		for range size {
			from = append(from, Span{int32(i), int32(i + size)})
		}
	}
	a.from = from
	return a.End()
}

// Map replaces each character by f's result, and drops it if that is negative.
func (a *Arena) Map(t Text, f func(rune) rune) Text {
	a.Begin(len(t.Bytes))
	for i := 0; i < len(t.Bytes); {
		r, size := utf8.DecodeRune(t.Bytes[i:])
		if r = f(r); r >= 0 {
			a.Rune(r, t.From[i])
		}
		i += size
	}
	return a.End()
}

// Prepend puts s before t, unless t is empty.
func (a *Arena) Prepend(s string, t Text) Text {
	if len(t.Bytes) == 0 {
		return t
	}
	a.Begin(len(s) + len(t.Bytes))
	a.String(s, t.From[0])
	a.Copy(t)
	return a.End()
}

// SpellBytes replaces each byte by its character in a byte-level vocabulary.
func (a *Arena) SpellBytes(t Text) Text {
	a.Begin(2 * len(t.Bytes))
	for i, b := range t.Bytes {
		if r := chars.FromByte(b); r < utf8.RuneSelf {
			a.byte(b, t.From[i])
		} else {
			a.Rune(r, t.From[i])
		}
	}
	return a.End()
}
