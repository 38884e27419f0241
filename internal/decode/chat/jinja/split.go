package jinja

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// side is the end of a string from which it is split.
type side int

const (
	fromLeft side = iota
	fromRight
)

// cut splits at the nearest separator, into the part on this side, the separator and the rest.
func (s side) cut(t Text, separator string) (near, found, far Text) {
	if separator == "" {
		fail("the separator is empty")
	}
	index := strings.Index
	if s == fromRight {
		index = strings.LastIndex
	}
	at := index(t.s, separator)
	if at < 0 {
		return t, Text{}, Text{}
	}
	near, found, far = t.cut(0, at), t.cut(at, at+len(separator)), t.from(at+len(separator))
	if s == fromRight {
		return far, found, near
	}
	return near, found, far
}

func (s side) trim(t Text, drop func(rune) bool) Text {
	if s == fromRight {
		return t.trimRight(drop)
	}
	return t.trimLeft(drop)
}

// word splits off the nearest word of a text that has no white space on this side, and drops the space after it.
func (s side) word(t Text) (word, rest Text) {
	rest = s.trim(t, func(r rune) bool { return !isSpace(r) })
	word = t.cut(0, len(t.s)-len(rest.s))
	if s == fromRight {
		word = t.from(len(rest.s))
	}
	return word, s.trim(rest, isSpace)
}

func (s side) inOrder(parts []Value) []Value {
	if s == fromRight {
		slices.Reverse(parts)
	}
	return parts
}

func partitioner(s side) function {
	return func(c call) Value {
		near, found, far := s.cut(asText(c.self), asText(c.only()).s)
		return tuple(s.inOrder(c.append(nil, near, found, far))...)
	}
}

func splitter(s side) function {
	return func(c call) Value {
		a := c.bind(params{{"sep", nil}, {"maxsplit", -1}})
		if a[0] == nil {
			return List(s.inOrder(c.splitWords(s, asText(c.self), integer(a[1])))...)
		}
		return List(s.inOrder(c.splitAt(s, asText(c.self), asText(a[0]).s, integer(a[1])))...)
	}
}

func (r *run) splitAt(s side, t Text, separator string, most int) (parts []Value) {
	for {
		near, found, far := s.cut(t, separator)
		if found.s == "" || len(parts) == most {
			return r.append(parts, t)
		}
		parts, t = r.append(parts, near), far
	}
}

func (r *run) splitWords(s side, t Text, most int) (parts []Value) {
	for t = s.trim(t, isSpace); t.s != ""; {
		if len(parts) == most {
			return r.append(parts, t)
		}
		word, rest := s.word(t)
		parts, t = r.append(parts, word), rest
	}
	return parts
}

func splitLines(c call) Value {
	return List(c.lines(asText(c.self), truth(c.bind(params{{"keepends", false}})[0]))...)
}

func (r *run) lines(t Text, keepEnds bool) (lines []Value) {
	for t.s != "" {
		end := strings.IndexAny(t.s, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		if end < 0 {
			return r.append(lines, t)
		}
		_, width := utf8.DecodeRuneInString(t.s[end:])
		if strings.HasPrefix(t.s[end:], "\r\n") {
			width = 2
		}
		line := t.cut(0, end)
		if keepEnds {
			line = t.cut(0, end+width)
		}
		lines, t = r.append(lines, line), t.from(end+width)
	}
	return lines
}
