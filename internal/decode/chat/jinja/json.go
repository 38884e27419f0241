package jinja

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/pkg/errors"
)

// FromJSON reads a value as Python's json.loads does, with the keys in their order. Its strings and keys go through
// text, which is [Own] or [Quote].
func FromJSON(data []byte, text func(string) Text) (Value, error) {
	// This also bounds the depth.
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, errors.WithStack(err)
	}
	d := decoder{json.NewDecoder(bytes.NewReader(data)), text}
	d.UseNumber()
	v, err := d.value()
	return v, errors.WithStack(err)
}

type decoder struct {
	*json.Decoder
	text func(string) Text
}

func (d decoder) value() (Value, error) {
	token, err := d.Token()
	switch token := token.(type) {
	case string:
		return d.text(token), nil
	case json.Number:
		if strings.ContainsAny(string(token), ".eE") {
			return token.Float64()
		}
		if n, err := strconv.Atoi(string(token)); err == nil {
			return n, nil
		}
		return hugeInt(token), nil
	case json.Delim:
		return d.items(token)
	}
	return token, err
}

func (d decoder) items(open json.Delim) (Value, error) {
	var items []Value
	for d.More() {
		item, err := d.value()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := d.Token()
	if open == '[' {
		return List(items...), err
	}
	object := &Dict{}
	for pair := range slices.Chunk(items, 2) {
		object.put(pair[0], pair[1])
	}
	return object, err
}

// encoder is Python's json.dumps.
type encoder struct {
	*builder
	ascii, sorted bool
	comma, colon  Text
	newline       Text // empty without an indent
	indent        Text
}

// toJSON is the filter that transformers puts in the place of Jinja's.
func toJSON(c call) Value {
	a := c.bind(params{{"ensure_ascii", false}, {"indent", nil}, {"separators", nil}, {"sort_keys", false}})
	e := encoder{builder: c.builder(), ascii: truth(a[0]), sorted: truth(a[3]), comma: Own(", "), colon: Own(": ")}
	if a[1] != nil {
		e.newline, e.indent, e.comma = Own("\n"), c.indentation(a[1]), Own(",")
	}
	if a[2] != nil {
		separators := c.collect(a[2])
		if len(separators) != 2 {
			fail("tojson takes two separators")
		}
		e.comma, e.colon = asText(separators[0]), asText(separators[1])
	}
	e.value(c.self, 0)
	return e.text()
}

// indentation takes a string, or a number of spaces.
func (r *run) indentation(width Value) Text {
	if t, ok := width.(Text); ok {
		return t
	}
	return r.repeat(Own(" "), integer(width))
}

func (e *encoder) value(v Value, level int) {
	e.enter()
	defer e.leave()
	switch v := unmarked(v).(type) {
	case Text:
		e.string(v)
	case *sequence:
		if !v.plain() {
			wrongType("for JSON, a list", v)
		}
		e.items("[", "]", len(v.items), level, func(i int) { e.value(v.items[i], level+1) })
	case *Dict:
		e.object(v.entries, level)
	default:
		e.write(scalarJSON(v))
	}
}

func (e *encoder) object(entries []entry, level int) {
	if e.sorted {
		entries = slices.SortedFunc(slices.Values(entries), func(a, b entry) int { return e.order(a.key, b.key) })
	}
	e.items("{", "}", len(entries), level, func(i int) {
		key, ok := unmarked(entries[i].key).(Text)
		if !ok {
			key = Own(scalarJSON(entries[i].key))
		}
		e.string(key)
		e.add(e.colon)
		e.value(entries[i].value, level+1)
	})
}

func (e *encoder) items(open, end string, count, level int, item func(int)) {
	e.write(open)
	for i := range count {
		if i > 0 {
			e.add(e.comma)
		}
		e.add(e.newline, e.repeat(e.indent, level+1))
		item(i)
	}
	if count > 0 {
		e.add(e.newline, e.repeat(e.indent, level))
	}
	e.write(end)
}

func scalarJSON(v Value) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case bool:
		return strconv.FormatBool(v)
	case int, float64, hugeInt:
		return numberText(v)
	}
	wrongType("a value that JSON can hold", v)
	return ""
}

func (e *encoder) string(t Text) {
	const short, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	e.write(`"`)
	e.addChanged(t, func(_ int, char rune) string {
		switch i := strings.IndexRune(short, char); {
		case i >= 0:
			return `\` + letters[i:i+1]
		case char >= ' ' && (char <= '~' || !e.ascii):
			return ""
		case char <= 0xffff:
			return fmt.Sprintf(`\u%04x`, char)
		}
		high, low := utf16.EncodeRune(char)
		return fmt.Sprintf(`\u%04x\u%04x`, high, low)
	})
	e.write(`"`)
}
