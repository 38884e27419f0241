package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"unicode/utf8"
)

// Limits bound what one request may ask for.
type Limits struct{ Inputs, Choices int }

// fields are those of an object that have yet to be read.
type fields struct {
	value
	unread map[string]json.RawMessage
}

// parse has read take the fields of a request's body, and refuses any that it leaves.
func parse[T any](body []byte, read func(fields) T) (request T, fault error) {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	top := fields{value: value{raw: body, fault: &fault}}
	if !utf8.Valid(body) {
		return request, Errorf(http.StatusBadRequest, "invalid_json", "the body is not UTF-8; convert it")
	} else if !bytes.HasPrefix(body, []byte("{")) {
		return request, Errorf(http.StatusBadRequest, "invalid_json", "the body is not a JSON object; send one")
	} else if err := json.Unmarshal(body, &top.unread); err != nil {
		return request, Errorf(http.StatusBadRequest, "invalid_json", "the body is not valid JSON: %v", err)
	}
	request = read(top)
	top.end()
	return request, fault
}

// fields reads an object. An absent one has none.
func (v value) fields() fields {
	f := fields{value: v}
	v.decode(&f.unread, "an object")
	return f
}

func (f fields) take(name string) value {
	raw := f.unread[name]
	delete(f.unread, name)
	if f.path != "" {
		name = f.path + "." + name
	}
	return f.at(name, raw)
}

// skip takes fields that cannot change an answer, whatever their values.
func (f fields) skip(names ...string) {
	for _, name := range names {
		delete(f.unread, name)
	}
}

// kind reads the field "type", which must be one of some words.
func (f fields) kind(words ...string) string {
	v := f.take("type")
	v.filled()
	return v.word(words...)
}

// end refuses the fields that were not taken, unless they are null.
func (f fields) end() {
	for _, name := range slices.Sorted(maps.Keys(f.unread)) {
		if v := f.take(name); v.given() {
			v.path = clip(v.path)
			v.lack("is not implemented by this server; leave it out")
			return
		}
	}
}

// clip shortens a name that a client chose.
func clip(name string) string { return fmt.Sprintf("%.100s", name) }
