package calls

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// keywords are the members of a schema that constrain.
type keywords map[string]json.RawMessage

func keywordsOf(schema json.RawMessage) keywords {
	k := maps.Collect(members(schema))
	for _, remark := range []string{"title", "description", "default", "examples", "$comment"} {
		delete(k, remark)
	}
	return k
}

// only reports whether there are no keywords but these.
func (k keywords) only(names ...string) bool {
	for name := range k {
		if !slices.Contains(names, name) {
			return false
		}
	}
	return true
}

// types returns those that a schema of nothing else allows, in order, or nil.
func (k keywords) types() (types []string) {
	var one string
	var branches []json.RawMessage
	switch {
	case len(k) != 1:
	case json.Unmarshal(k["type"], &one) == nil:
		types = []string{one}
	case json.Unmarshal(k["type"], &types) == nil:
	case json.Unmarshal(k["anyOf"], &branches) == nil && len(branches) == 2:
		for _, branch := range branches {
			if json.Unmarshal(keywordsOf(branch)["type"], &one) != nil || len(keywordsOf(branch)) != 1 {
				return nil
			}
			types = append(types, one)
		}
	}
	slices.Sort(types)
	return types
}

// words returns the values of a schema that only lists some strings of one line.
func (k keywords) words() (words []string) {
	var values []any
	if !k.only("type", "enum") || k["type"] != nil && string(k["type"]) != `"string"` || json.Unmarshal(k["enum"], &values) != nil {
		return nil
	}
	for _, value := range values {
		text, ok := value.(string)
		if !ok || strings.Contains(text, "\n") || strings.Contains(text, "</") {
			return nil
		}
		words = append(words, text)
	}
	return words
}

var (
	anyRef        = regexp.MustCompile(`\$\w*[rR]ef"`)
	definitionRef = regexp.MustCompile(`"\$ref"\s*:\s*"#/(\$defs|definitions)/`)
)

// listed returns the names that a schema requires, if it says no more than which properties an object has, and what each one is.
func listed(schema json.RawMessage) (required []string, ok bool) {
	k := keywordsOf(schema)
	switch others := string(k["additionalProperties"]); {
	case !k.only("type", "properties", "required", "additionalProperties", "$defs", "definitions", "$schema"),
		k["type"] != nil && string(k["type"]) != `"object"`,
		k["required"] != nil && json.Unmarshal(k["required"], &required) != nil,
		k["properties"] != nil && k["properties"][0] != '{',
		others != "false" && (others != "" || k["properties"] == nil),
		len(anyRef.FindAll(schema, -1)) != len(definitionRef.FindAll(schema, -1)):
		return nil, false
	}
	properties := maps.Collect(members(k["properties"]))
	return required, !slices.ContainsFunc(required, func(name string) bool { return properties[name] == nil })
}

// closed keeps a model from making up arguments beside those that a schema lists, unless it asks for others.
func closed(schema json.RawMessage) json.RawMessage {
	if _, ok := listed(schema); !ok || keywordsOf(schema)["additionalProperties"] != nil {
		return schema
	}
	return bytes.Replace(schema, []byte("{"), []byte(`{"additionalProperties": false, `), 1)
}
