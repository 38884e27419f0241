package jinja

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// str is Python's function of that name.
func (r *run) str(v Value) Text {
	switch v := unmarked(v).(type) {
	case Text:
		return v
	case undefined:
		return Text{}
	}
	return r.repr(v)
}

// repr is Python's function of that name.
func (r *run) repr(v Value) Text {
	b := r.builder()
	b.addRepr(v)
	return b.text()
}

func (b *builder) addRepr(v Value) {
	b.enter()
	defer b.leave()
	switch v := v.(type) {
	case nil:
		b.write("None")
	case bool:
		if v {
			b.write("True")
		} else {
			b.write("False")
		}
	case int, float64, hugeInt:
		b.write(numberText(v))
	case undefined:
		b.write("Undefined")
	case Text:
		b.addStringRepr(v)
	case markup:
		b.write("Markup(")
		b.addStringRepr(v.Text)
		b.write(")")
	case *sequence:
		b.addSequenceRepr(v)
	case *Dict:
		b.write("{")
		for i, e := range v.entries {
			if i > 0 {
				b.write(", ")
			}
			b.addRepr(e.key)
			b.write(": ")
			b.addRepr(e.value)
		}
		b.write("}")
	default:
		unsupported("printing a value of type %s", typeName(v))
	}
}

func (b *builder) addSequenceRepr(s *sequence) {
	open, end := "[", "]"
	switch {
	case s.kind == rangeKind:
		unsupported("printing a range")
	case s.kind == tupleKind && len(s.items) == 1:
		open, end = "(", ",)"
	case s.kind == tupleKind:
		open, end = "(", ")"
	case s.kind != listKind:
		open, end = string(s.kind)+"([", "])"
	}
	b.write(open)
	for i, item := range s.items {
		if i > 0 {
			b.write(", ")
		}
		b.addRepr(item)
	}
	b.write(end)
}

func (b *builder) addStringRepr(t Text) {
	quote := '\''
	if strings.Contains(t.s, "'") && !strings.Contains(t.s, `"`) {
		quote = '"'
	}
	b.write(string(quote))
	b.addChanged(t, func(_ int, char rune) string {
		switch {
		case char == quote || char == '\\':
			return `\` + string(char)
		case char == '\n' || char == '\r' || char == '\t':
			return strings.Trim(strconv.QuoteRune(char), "'")
		case unicode.IsPrint(char):
			return ""
		case char <= 0xff:
			return fmt.Sprintf(`\x%02x`, char)
		case char <= 0xffff:
			return fmt.Sprintf(`\u%04x`, char)
		}
		return fmt.Sprintf(`\U%08x`, char)
	})
	b.write(string(quote))
}

// numberText writes a number as both repr and JSON do.
func numberText(v Value) string {
	f, ok := v.(float64)
	switch size := math.Abs(f); {
	case !ok:
		return fmt.Sprint(v)
	case size >= 1e16 || size < 1e-4 && size != 0:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

var htmlEscapes = map[rune]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '\'': "&#39;", '"': "&#34;"}

func (r *run) escape(v Value) markup {
	if m, ok := v.(markup); ok {
		return m
	}
	return markup{r.changed(r.str(v), func(_ int, char rune) string { return htmlEscapes[char] })}
}
