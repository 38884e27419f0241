package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A value is a part of a request's JSON. Reading it as the wrong thing gives a zero, and records the request's first fault.
type value struct {
	path  string          // such as messages[0].role
	raw   json.RawMessage // nil if it is absent or null
	fault *error
}

// mostItems bounds the lists that have no limit of their own, such as a conversation's messages.
const mostItems = 8192

func (v value) at(path string, raw json.RawMessage) value {
	if string(raw) == "null" {
		raw = nil
	}
	return value{path, raw, v.fault}
}

func (v value) failWith(code, format string, args ...any) {
	if *v.fault == nil {
		err := Invalid(v.path, format, args...)
		err.Code = code
		*v.fault = err
	}
}

func (v value) fail(format string, args ...any) { v.failWith("invalid_value", format, args...) }

func (v value) lack(format string, args ...any) { v.failWith("unsupported_parameter", format, args...) }

func (v value) given() bool { return v.raw != nil }

func (v value) startsWith(firsts string) bool {
	return v.given() && strings.IndexByte(firsts, v.raw[0]) >= 0
}

func (v value) isText() bool   { return v.startsWith(`"`) }
func (v value) isObject() bool { return v.startsWith("{") }

func (v value) required() value {
	if !v.given() {
		v.failWith("missing_required_parameter", "is missing; give it")
	}
	return v
}

func (v value) decode(into any, kind string) {
	if v.given() && json.Unmarshal(v.raw, into) != nil {
		v.failWith("invalid_type", "must be %s", kind)
	}
}

func (v value) text() (text string) {
	v.decode(&text, "a string")
	return text
}

// filled is text, for a string that cannot be empty.
func (v value) filled() string {
	text := v.required().text()
	if text == "" {
		v.fail("is empty; give it some text")
	}
	return text
}

// word returns one of some strings, or "".
func (v value) word(words ...string) string {
	word := v.text()
	if word != "" && !slices.Contains(words, word) {
		v.lack("is %.40q, which this server does not implement; give one of %q", word, words)
		return ""
	}
	return word
}

func (v value) flag(usual bool) bool {
	v.decode(&usual, "true or false")
	return usual
}

// choice is flag, for one that has no usual value.
func (v value) choice() *bool {
	if !v.given() {
		return nil
	}
	return new(v.flag(false))
}

func (v value) number(usual, least, most float64) float64 {
	n := usual
	v.decode(&n, "a number")
	if v.given() && (n < least || n > most) {
		v.fail("is %v; give a number from %v to %v", n, least, most)
		return usual
	}
	return n
}

// noMost is the bound of a count that has none. A larger one is taken for it.
const noMost = math.MaxInt32

// count also takes 5.0 for 5, as JSON Schema does.
func (v value) count(usual, least, most int) int {
	n := float64(usual)
	v.decode(&n, "a whole number")
	switch {
	case !v.given():
	case n != math.Trunc(n):
		v.failWith("invalid_type", "must be a whole number")
	case most == noMost && n < float64(least):
		v.fail("is %v; give %d or more", n, least)
	case most != noMost && (n < float64(least) || n > float64(most)):
		v.fail("is %v; give a number from %d to %d", n, least, most)
	default:
		return int(min(n, noMost))
	}
	return usual
}

// list stops at the first item past the limit.
func (v value) list(most int) (items []value) {
	if !v.startsWith("[") {
		v.decode(new([]struct{}), "an array")
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(v.raw))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		if len(items) == most {
			v.failWith("array_above_max_length", "has more than %d items; send fewer at a time", most)
			return nil
		}
		var raw json.RawMessage
		err = decoder.Decode(&raw)
		items = append(items, v.at(v.path+"["+strconv.Itoa(len(items))+"]", raw))
	}
	return items
}

// filledList is list, for one that cannot be empty.
func (v value) filledList(most int) []value {
	items := v.required().list(most)
	if len(items) == 0 {
		v.failWith("empty_array", "is empty; give at least one item")
	}
	return items
}

// whole returns the JSON of an object that is passed on as it is.
func (v value) whole() json.RawMessage {
	if v.given() && !v.isObject() {
		v.failWith("invalid_type", "must be an object")
		return nil
	}
	return v.raw
}

// only accepts a field that is not implemented, with one of the values in JSON that ask for nothing.
func (v value) only(neutral ...string) {
	if !v.given() {
		return
	}
	var compact bytes.Buffer
	if json.Compact(&compact, v.raw) != nil || !slices.Contains(neutral, compact.String()) {
		v.lack("is not implemented by this server; leave it out, or give %s", neutral[0])
	}
}

// A Prompt is a text, or tokens.
type Prompt struct {
	Text   string
	Tokens []int
}

// prompts reads a string, an array of tokens, or an array of either.
func (v value) prompts(most int) (prompts []Prompt) {
	items := []value{v}
	if v.startsWith("[") && bytes.IndexAny(bytes.TrimSpace(v.raw[1:]), "-0123456789") != 0 {
		items = v.filledList(most)
	}
	for _, item := range items {
		if item.isText() != items[0].isText() {
			v.failWith("invalid_type", "must be all strings, or all arrays of tokens")
		}
		prompts = append(prompts, item.prompt())
	}
	return prompts
}

func (v value) prompt() (p Prompt) {
	if v.isText() {
		return Prompt{Text: v.filled()}
	}
	v.required().decode(&p.Tokens, "a string, or an array of whole numbers")
	if len(p.Tokens) == 0 || bytes.Contains(v.raw, []byte("null")) { // which encoding/json would take for 0
		v.fail("must have at least one token, and no null")
	}
	return p
}

func quoted(text string) string { return fmt.Sprintf("%.60q", text) }
