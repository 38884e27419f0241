package subword

import (
	"strings"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/trie"
)

// wordPiece takes the longest known piece at each step. If it gets stuck, the whole word is unknown.
type wordPiece struct {
	first, later *trie.Trie
	unknown      int32
	maxChars     int
}

func readWordPiece(s *Spec, ids map[string]int32) (*Model, error) {
	m, err := newModel(ids, s.UnknownToken)
	if err != nil {
		return nil, err
	}
	var first, later []trie.Entry
	for token, id := range ids {
		first = append(first, trie.Entry{Key: token, Value: id})
		if rest, ok := strings.CutPrefix(token, s.Prefix); ok {
			later = append(later, trie.Entry{Key: rest, Value: id})
		}
	}
	w := &wordPiece{first: trie.New(first), later: trie.New(later), unknown: m.Unknown, maxChars: 100}
	if s.MaxChars != nil {
		w.maxChars = *s.MaxChars
	}
	m.Prefix, m.Tokenize = s.Prefix, w.tokenize
	return m, nil
}

func (w *wordPiece) tokenize(_ *Scratch, out []Token, word []byte) []Token {
	unknown := Token{w.unknown, 0, int32(len(word))}
	if len(word) > w.maxChars && utf8.RuneCount(word) > w.maxChars {
		return append(out, unknown)
	}
	before := len(out)
	for at, pieces := 0, w.first; at < len(word); pieces = w.later {
		id, size := pieces.Longest(word[at:])
		if size == 0 {
			return append(out[:before], unknown)
		}
		out = append(out, Token{id, int32(at), int32(at + size)})
		at += size
	}
	return out
}
