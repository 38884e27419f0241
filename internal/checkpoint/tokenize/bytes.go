package tokenize

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/chars"
)

// TokenBytes returns what a token adds to a text that has begun, which may be a part of a character.
// It returns nothing for a special token, or for an id that is not in the vocabulary.
func (t *Tokenizer) TokenBytes(id int) string {
	spelling, ok := t.Token(id)
	if !ok || t.added.Tokens[int32(id)].Special {
		return ""
	}
	text := strings.TrimPrefix(t.join("a", spelling), "a")
	if !strings.ContainsRune(text, utf8.RuneError) {
		return text
	}
	// The decoder has replaced bytes, of a byte fallback or of a byte-level vocabulary.
	if digits, ok := strings.CutPrefix(spelling, "<0x"); ok {
		if b, err := strconv.ParseUint(strings.TrimSuffix(digits, ">"), 16, 8); err == nil {
			return string([]byte{byte(b)})
		}
	}
	var raw []byte
	for _, r := range spelling {
		b, ok := chars.ToByte(r)
		if !ok {
			return text
		}
		raw = append(raw, b)
	}
	return string(raw)
}

// DropsFirstSpace reports whether a text's first token has a space that decoding leaves out, as in SentencePiece.
func (t *Tokenizer) DropsFirstSpace() bool { return t.join("▁a") == "a" }

func (t *Tokenizer) join(spellings ...string) string { return strings.Join(t.decoder(spellings), "") }
