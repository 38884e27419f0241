package calls

import (
	"encoding/json"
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

// of reports false unless arguments fit the schema whenever each one fits its own property.
func (f *Fields) of(schema json.RawMessage) (fields []field, ok bool) {
	required, ok := listed(schema)
	if !ok {
		return nil, false
	}
	k := keywordsOf(schema)
	for name, property := range members(k["properties"]) {
		if !IsName(name) || len(fields) == mostFields {
			return nil, false
		}
		next := f.field(property, k)
		next.name, next.required = name, slices.Contains(required, name)
		fields = append(fields, next)
	}
	return fields, true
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
	if f.Between == "" { // The two then match the same, and this one has each field only once.
		return later
	}
	return first
}
