// Package grammar holds a model's answer to a form, such as JSON that fits a schema, by saying which tokens may come next.
//
// A [Rule] describes the form. [Vocabulary.Compile] gives the [State] before any text, and each token leads to another.
// It all works on bytes, so a token may end inside a character, or span several of JSON's tokens.
// Any text that a state has accepted can be finished.
//
// Compiling builds all that a rule needs, within the limit in package work. Afterwards only the vocabulary's
// two caches grow, and they are bounded.
package grammar

import (
	"encoding/binary"
	"hash"
)

// Rule describes a set of texts. It is immutable. The zero Rule is the empty text.
type Rule struct {
	kind  ruleKind
	text  string
	token int
	parts []Rule
}

type ruleKind uint8

const (
	literalRule ruleKind = iota
	schemaRule
	objectRule
	sequenceRule
	choiceRule
	repeatRule
	spaceRule
	untilRule
	tokenRule
	namedRule
)

// Literal is exactly a text.
func Literal(text string) Rule { return Rule{kind: literalRule, text: text} }

// Schema is a JSON value that fits a JSON Schema, with no whitespace around it.
func Schema(schema []byte) Rule { return Rule{kind: schemaRule, text: string(schema)} }

// Object is [Schema] for objects alone, such as a tool's arguments. With no schema, the object is empty.
func Object(schema []byte) Rule {
	if len(schema) == 0 {
		schema = []byte(`{"additionalProperties": false}`)
	}
	return Rule{kind: objectRule, text: string(schema)}
}

// Sequence is each rule in turn. The slice must not change afterwards.
func Sequence(rules ...Rule) Rule { return Rule{kind: sequenceRule, parts: rules} }

// Choice is any one of the rules. The slice must not change afterwards.
func Choice(rules ...Rule) Rule { return Rule{kind: choiceRule, parts: rules} }

// Optional is a rule or the empty text.
func Optional(r Rule) Rule { return Choice(r, Literal("")) }

// Repeat is a rule any number of times, or not at all.
func Repeat(r Rule) Rule { return Rule{kind: repeatRule, parts: []Rule{r}} }

// Space is nothing, one space, or up to two newlines and a short indent.
func Space() Rule { return Optional(Rule{kind: spaceRule}) }

// Until is any UTF-8 text, up to and including the first end.
func Until(end string) Rule {
	if end == "" {
		return Literal("")
	}
	return Rule{kind: untilRule, text: end}
}

// Token is one token, whatever its bytes. Nothing else allows a special token.
func Token(id int) Rule { return Rule{kind: tokenRule, token: id} }

// Named is a rule whose errors start with a name.
func Named(name string, r Rule) Rule { return Rule{kind: namedRule, text: name, parts: []Rule{r}} }

// size returns the bytes of the rule's texts.
func (r Rule) size() int {
	size := len(r.text)
	for _, part := range r.parts {
		size += part.size()
	}
	return size
}

// write gives a hash bytes that no other rule gives.
func (r Rule) write(h hash.Hash) {
	data := []byte{byte(r.kind)}
	for _, n := range []int{r.token, len(r.parts), len(r.text)} {
		data = binary.AppendVarint(data, int64(n))
	}
	h.Write(append(data, r.text...))
	for _, part := range r.parts {
		part.write(h)
	}
}
