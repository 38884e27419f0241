package calls

import (
	"bytes"
	"encoding/json"
	"iter"
	"strings"
)

// Write gives out, in parts, the text of calls whose arguments are JSON objects. A quoted part comes from a call.
func (f *Format) Write(calls []Call, out func(text string, quoted bool)) {
	own := func(layout string) { out(usual.Replace(layout), false) }
	for i, call := range calls {
		if i == 0 {
			own(f.Opens[0] + f.Before + f.Head)
		} else {
			own(f.Between + f.Head)
		}
		out(call.Name, true)
		own(f.Middle)
		f.writeArguments(call.Arguments, out)
		own(f.Tail)
	}
	own(f.After)
}

// usual fills each gap as models mostly do.
var usual = strings.NewReplacer(":~", ": ", ",~", ", ", "~[~", "[", "~[", "[", "~]~", "]", gap, "\n")

func (f *Format) writeArguments(arguments json.RawMessage, out func(text string, quoted bool)) {
	if f.Fields == nil {
		out(string(arguments), true)
		return
	}
	between := ""
	for name, value := range members(arguments) {
		out(between+f.Fields.Head, false)
		out(name, true)
		out(f.Fields.Middle, false)
		out(f.Fields.spell(value), true)
		out(f.Fields.Tail, false)
		between = f.Fields.Between
	}
}

// pythons are the spellings of JSON's words in Python.
var pythons = map[string]string{"true": "True", "false": "False", "null": "None"}

func (f *Fields) spell(value json.RawMessage) string {
	if word, ok := pythons[string(value)]; ok {
		return word
	}
	var text string
	if f.Unquoted && json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// members gives the members of a JSON object in their order, and nothing for another value.
func members(object json.RawMessage) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		d := json.NewDecoder(bytes.NewReader(object))
		if first, _ := d.Token(); first != json.Delim('{') {
			return
		}
		for d.More() {
			key, _ := d.Token()
			name, _ := key.(string)
			var value json.RawMessage
			if d.Decode(&value) != nil || !yield(name, value) {
				return
			}
		}
	}
}

// JSON writes a value as a model reads it best: on one line, and with no escapes for HTML. The value must be able to be JSON.
func JSON(value any) string {
	var text strings.Builder
	e := json.NewEncoder(&text)
	e.SetEscapeHTML(false)
	_ = e.Encode(value)
	return strings.TrimSuffix(text.String(), "\n")
}
