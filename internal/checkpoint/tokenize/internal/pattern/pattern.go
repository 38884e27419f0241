// Package pattern finds the strings and regular expressions that tokenizer.json names.
package pattern

import (
	"bytes"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/chars"
)

// Pattern is safe to share.
type Pattern struct {
	// Each calls found for every match in b, from left to right.
	Each func(b []byte, found func(start, end int))
	// FarSighted is set if a match may depend on text that is many words further on.
	FarSighted bool
}

// Spec is a pattern as the file gives it.
type Spec struct{ String, Regex *string }

// Compile prepares the pattern.
func (s Spec) Compile() (Pattern, error) {
	switch {
	case s.String != nil && *s.String == "":
		return compileRegex("")
	case s.String != nil:
		return Literal(*s.String), nil
	case s.Regex == nil:
		return Pattern{}, errors.New(`the pattern has neither "String" nor "Regex"`)
	}
	if known, ok := scanners[*s.Regex]; ok {
		return known, nil
	}
	return compileRegex(*s.Regex)
}

// shortLiteral is the most bytes that a pattern may look ahead without being FarSighted.
const shortLiteral = 8

// Literal matches s, which is not empty.
func Literal(s string) Pattern {
	want := []byte(s)
	return Pattern{FarSighted: len(s) > shortLiteral, Each: func(b []byte, found func(start, end int)) {
		for at := 0; ; at += len(want) {
			i := bytes.Index(b[at:], want)
			if i < 0 {
				return
			}
			at += i
			found(at, at+len(want))
		}
	}}
}

// Char matches each character of a class.
func Char(class chars.Class) Pattern {
	return Pattern{Each: func(b []byte, found func(start, end int)) {
		for i := 0; i < len(b); {
			r, size := utf8.DecodeRune(b[i:])
			if class.Has(r) {
				found(i, i+size)
			}
			i += size
		}
	}}
}
