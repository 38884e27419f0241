package calls

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// Read returns the calls of a text that [Offer.Rule] matches, with each marker spelled out. They have no ids.
// It also takes what such a text has gained since it last matched.
func (o *Offer) Read(text string) (calls []Call, err error) {
	r := &reader{text}
	opened := slices.ContainsFunc(o.Opens, func(open string) bool { return r.skip(gap + open + o.Before) })
	for ; opened || o.Between != "" && r.skip(o.Between); opened = false {
		call, ok := o.call(r)
		if !ok {
			return nil, errors.Errorf("the model's call cannot be read at %.60q", r.rest)
		}
		calls = append(calls, call)
	}
	return calls, nil
}

func (o *Offer) call(r *reader) (c Call, ok bool) {
	if !r.skip(o.Head) {
		return c, false
	}
	c.Name = word.FindString(r.rest)
	if !r.skip(c.Name + o.Middle) {
		return c, false
	}
	if o.Fields == nil {
		c.Arguments = r.value()
	} else {
		c.Arguments = o.Fields.read(r, o.fields[c.Name])
	}
	return c, json.Valid(c.Arguments) && r.skip(o.Tail)
}

func (f *Fields) read(r *reader, fields []field) json.RawMessage {
	var members []string
	between := ""
	for _, next := range fields {
		if r.skip(between + f.Head + next.name + f.Middle) {
			members, between = append(members, `"`+next.name+`": `+f.readValue(r, next)), f.Between
		}
	}
	return json.RawMessage("{" + strings.Join(members, ", ") + "}")
}

func (f *Fields) readValue(r *reader, of field) string {
	if !of.unquoted {
		defer r.skip(f.Tail)
		for value, python := range pythons {
			if r.skip(python) {
				return value
			}
		}
		return string(r.value())
	}
	var text string
	text, r.rest, _ = strings.Cut(r.rest, f.end())
	text = strings.TrimSuffix(text, "\n")
	if of.nullable && (text == "null" || text == pythons["null"]) {
		return "null"
	}
	return JSON(text)
}

// reader has what is left of a text.
type reader struct{ rest string }

// skip passes over a layout, if the text goes on with all of it.
func (r *reader) skip(layout string) bool {
	rest := r.rest
	for i, part := range strings.Split(layout, gap) {
		if i > 0 {
			rest = strings.TrimLeft(rest, " \t\r\n")
		}
		if !strings.HasPrefix(rest, part) {
			return false
		}
		rest = rest[len(part):]
	}
	r.rest = rest
	return true
}

// value returns the next JSON value, or nil.
func (r *reader) value() (value json.RawMessage) {
	d := json.NewDecoder(strings.NewReader(r.rest))
	if d.Decode(&value) != nil {
		return nil
	}
	r.rest = r.rest[d.InputOffset():]
	return value
}
