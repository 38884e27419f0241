package decode

import (
	"strconv"
	"strings"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/spm"
)

// SentencePiece decodes as a model itself does, and drops the white space at the start.
func SentencePiece(m *spm.Model, isSpace func(rune) bool) Decoder {
	special := map[string]string{}
	for _, piece := range m.Pieces {
		switch piece.Kind {
		case spm.Control:
			special[piece.Text] = ""
		case spm.Byte:
			if b, err := strconv.ParseUint(strings.Trim(piece.Text, "<>"), 0, 8); err == nil {
				special[piece.Text] = string([]byte{byte(b)})
			}
		}
	}
	return func(tokens []string) []string {
		for i, token := range tokens {
			if text, ok := special[token]; ok {
				tokens[i] = text
			}
		}
		// Map also replaces each byte that is not part of a character.
		text := strings.Map(func(r rune) rune {
			if r == '▁' {
				return ' '
			}
			return r
		}, strings.Join(tokens, ""))
		return []string{strings.TrimLeftFunc(text, isSpace)}
	}
}
