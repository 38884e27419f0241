package calls

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/decode/grammar"
)

// A field is one argument in a format that writes each by itself.
type field struct {
	name     string
	required bool
	value    grammar.Rule // with the Tail after it
	unquoted bool
	nullable bool // An unquoted null or None is no string.
}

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

var definitionRef = regexp.MustCompile(`"\$ref"\s*:\s*"#/(\$defs|definitions)/`)

// of reports false unless arguments fit the schema whenever each one fits its own property.
func (f *Fields) of(schema json.RawMessage) (fields []field, ok bool) {
	k := keywordsOf(schema)
	var required []string
	switch others := string(k["additionalProperties"]); {
	case !k.only("type", "properties", "required", "additionalProperties", "$defs", "definitions", "$schema"),
		k["type"] != nil && string(k["type"]) != `"object"`,
		k["required"] != nil && json.Unmarshal(k["required"], &required) != nil,
		others != "false" && (others != "" || !bytes.HasPrefix(k["properties"], []byte("{"))),
		bytes.Count(schema, []byte(`ref"`)) != len(definitionRef.FindAll(schema, -1)):
		return nil, false
	}
	missing := map[string]bool{}
	for _, name := range required {
		missing[name] = true
	}
	for name, property := range members(k["properties"]) {
		if !IsName(name) {
			return nil, false
		}
		next := f.field(property, k)
		next.name, next.required = name, missing[name]
		fields = append(fields, next)
		delete(missing, name)
	}
	return fields, len(missing) == 0 && len(fields) <= mostFields
}

// mostFields bounds a rule whose size is the square of their number.
const mostFields = 64

func (f *Fields) field(schema json.RawMessage, root keywords) field {
	k, tail := keywordsOf(schema), grammar.Literal(f.Tail)
	switch types := strings.Join(k.types(), " "); {
	case types == "boolean":
		return field{value: grammar.Sequence(OneOf([]string{"True", "False", "true", "false"}), tail)}
	case f.Unquoted && (types == "string" || types == "null string"):
		return field{value: grammar.Until(f.end()), unquoted: true, nullable: types != "string"}
	}
	if words := k.words(); f.Unquoted && len(words) > 0 {
		return field{value: grammar.Sequence(OneOf(words), tail), unquoted: true}
	}
	whole := map[string]any{"allOf": []json.RawMessage{schema}}
	for _, name := range []string{"$defs", "definitions", "$schema"} {
		if root[name] != nil && (name == "$schema" || definitionRef.Match(schema)) {
			whole[name] = root[name]
		}
	}
	alone, _ := json.Marshal(whole) // Its parts were read as JSON.
	return field{value: grammar.Sequence(grammar.Schema(alone), tail)}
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

// end is where an unquoted string ends, even if a model leaves out the line break before it.
func (f *Fields) end() string { return strings.TrimPrefix(f.Tail, "\n") }

// OneOf matches exactly one of some texts.
func OneOf(texts []string) grammar.Rule {
	rules := make([]grammar.Rule, len(texts))
	for i, text := range texts {
		rules[i] = grammar.Literal(text)
	}
	return grammar.Choice(rules...)
}

// rule matches the fields in their order.
func (f *Fields) rule(fields []field) grammar.Rule {
	// Going from the last field back, first matches the fields from here on, and later does so after some other field.
	first, later := grammar.Literal(""), grammar.Literal("")
	for _, next := range slices.Backward(fields) {
		alone := grammar.Sequence(grammar.Literal(f.Head+next.name+f.Middle), next.value)
		following := grammar.Sequence(grammar.Literal(f.Between), alone)
		if next.required {
			first, later = grammar.Sequence(alone, later), grammar.Sequence(following, later)
		} else {
			first, later = grammar.Choice(grammar.Sequence(alone, later), first), grammar.Sequence(grammar.Optional(following), later)
		}
	}
	return first
}
