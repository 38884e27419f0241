package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// minilm_test.go makes the comparison with Hugging Face's tokenizer.
func TestWords(t *testing.T) {
	for text, want := range map[string]string{
		"Où est İstanbul?":        "ou|est|istanbul|?",
		"don't $5+x":              "don|'|t|$|5|+|x",
		"世界ab㐀":                   "世|界|ab|㐀",
		"a\u00a0b\u3000c\td\r\ne": "a|b|c|d|e",
		"a\x00b\u200bc\ufffdd\ve": "abcde",
		"I ❤️ it🙂":                "i|❤|it🙂",
		"a[SEP]b [sep] [MASK]":    "a|[SEP]|b|[|sep|]|[MASK]",
		" ":                       "",
	} {
		assert.Equal(t, want, strings.Join(slices.Collect(words(text)), "|"), "%q", text)
	}
}
