package jinja

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text is a string of valid UTF-8 that knows which of its bytes are quoted.
type Text struct {
	s    string
	mask string // empty, or ownByte or quotedByte for each byte of s
}

const ownByte, quotedByte = "\x00", "\x01"

// Own returns text that counts as the template's own.
func Own(s string) Text { return Text{s: s} }

// Quote returns text that stays quoted wherever the template puts it, whole or in part, escaped or changed.
func Quote(s string) Text { return Text{s, strings.Repeat(quotedByte, len(s))} }

// Join puts texts end to end.
func Join(texts ...Text) Text {
	if len(texts) == 1 {
		return texts[0]
	}
	var s, mask strings.Builder
	for _, t := range texts {
		s.WriteString(t.s)
		mask.WriteString(t.mask)
		mask.WriteString(strings.Repeat(ownByte, s.Len()-mask.Len()))
	}
	return Text{s.String(), mask.String()}
}

func (t Text) String() string { return t.s }

// Quoted gives the start and the end of each run of quoted bytes, in order.
func (t Text) Quoted() iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for rest := t.mask; ; {
			from := strings.TrimLeft(rest, ownByte)
			rest = strings.TrimLeft(from, quotedByte)
			if from == "" || !yield(len(t.mask)-len(from), len(t.mask)-len(rest)) {
				return
			}
		}
	}
}

// cut takes offsets in bytes.
func (t Text) cut(start, end int) Text {
	if t.mask == "" {
		return Own(t.s[start:end])
	}
	return Text{t.s[start:end], t.mask[start:end]}
}

func (t Text) from(start int) Text { return t.cut(start, len(t.s)) }

// first splits off the first character.
func (t Text) first() (char, rest Text) {
	_, n := utf8.DecodeRuneInString(t.s)
	return t.cut(0, n), t.from(n)
}

func (t Text) length() int { return utf8.RuneCountInString(t.s) }

// offset returns the byte at which a character starts.
func (t Text) offset(char int) int {
	for i := range t.s {
		if char == 0 {
			return i
		}
		char--
	}
	return len(t.s)
}

// chars takes offsets in characters.
func (t Text) chars(start, end int) Text {
	t = t.from(t.offset(start))
	return t.cut(0, t.offset(max(end-start, 0)))
}

// becomes returns s, quoted if the byte that it stands for is.
func (t Text) becomes(at int, s string) Text {
	if t.mask != "" && t.mask[at] == quotedByte[0] {
		return Quote(s)
	}
	return Own(s)
}

func (t Text) trimLeft(drop func(rune) bool) Text {
	return t.from(len(t.s) - len(strings.TrimLeftFunc(t.s, drop)))
}

func (t Text) trimRight(drop func(rune) bool) Text {
	return t.cut(0, len(strings.TrimRightFunc(t.s, drop)))
}

// isSpace is Python's str.isspace.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }

// builder makes every new string, and charges the run for it.
type builder struct {
	*run
	s, mask strings.Builder
}

func (r *run) builder() *builder { return &builder{run: r} }

func (b *builder) add(texts ...Text) {
	for _, t := range texts {
		b.grow(b.s.Len(), len(t.s), 1)
		if t.mask != "" {
			b.fillMask()
			b.mask.WriteString(t.mask)
		}
		b.s.WriteString(t.s)
	}
}

func (b *builder) write(own string) { b.add(Own(own)) }

func (b *builder) fillMask() { b.mask.WriteString(strings.Repeat(ownByte, b.s.Len()-b.mask.Len())) }

// addChanged adds a text, with another string for each character for which change gives one.
func (b *builder) addChanged(t Text, change func(at int, char rune) string) {
	done := 0
	for at, char := range t.s {
		if other := change(at, char); other != "" {
			b.add(t.cut(done, at), t.becomes(at, other))
			done = at + utf8.RuneLen(char)
		}
	}
	b.add(t.from(done))
}

func (b *builder) text() Text {
	if b.mask.Len() > 0 {
		b.fillMask()
	}
	return Text{b.s.String(), b.mask.String()}
}

func (r *run) concat(texts ...Text) Text {
	b := r.builder()
	b.add(texts...)
	return b.text()
}

func (r *run) changed(t Text, change func(at int, char rune) string) Text {
	b := r.builder()
	b.addChanged(t, change)
	return b.text()
}

func (r *run) repeat(t Text, count int) Text {
	count = min(max(count, 0), r.largest+1)
	r.grow(0, count*len(t.s), 1)
	return Text{strings.Repeat(t.s, count), strings.Repeat(t.mask, count)}
}
