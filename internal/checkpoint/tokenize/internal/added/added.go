// Package added finds the tokens that were added to a vocabulary, such as [MASK].
// They are cut out of the text before the model sees it.
package added

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/chars"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/normalize"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/subword"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/text"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/trie"
)

// Token is an added token as the files give it.
type Token struct {
	Content    string
	SingleWord bool `json:"single_word"` // only where no word touches it
	LStrip     bool // takes the white space before it
	RStrip     bool // and after it
	Normalized bool // is looked for in the normalised text
	Special    bool
}

// Set is safe to share.
type Set struct {
	IDs    map[string]int32
	Tokens map[int32]Token
	// Longest is the most bytes in a token, before or after normalising.
	Longest int

	raw, normalized *trie.Trie // nil if empty
}

// New numbers the tokens as Python does, whatever ids the file claims: those that
// the model lacks follow its vocabulary, in order. Each batch is one call of Python's add_tokens.
// A token that comes again takes the new flags, but a special one is looked for as it first was.
func New(model *subword.Model, normalizer *normalize.Normalizer, batches ...[]Token) *Set {
	s := &Set{IDs: map[string]int32{}, Tokens: map[int32]Token{}}
	next := int32(model.Size)
	special := map[string]bool{}
	var sought []Token
	for _, batch := range batches {
		batch = slices.DeleteFunc(slices.Clone(batch), func(t Token) bool { return t.Content == "" })
		for _, token := range batch {
			if token.Special && !special[token.Content] {
				special[token.Content] = true
				sought = append(sought, token)
			}
		}
		for _, token := range batch {
			id, ok := s.IDs[token.Content]
			if !ok {
				id, ok = model.IDs[token.Content]
			}
			if !ok {
				id = next
				next++
			}
			token.Special = special[token.Content]
			s.IDs[token.Content], s.Tokens[id] = id, token
			if !token.Special {
				sought = append(sought, token)
			}
		}
	}
	s.index(sought, normalizer)
	return s
}

func (s *Set) index(tokens []Token, normalizer *normalize.Normalizer) {
	var raw, normalized []trie.Entry
	var arena text.Arena
	for _, token := range tokens {
		id := s.IDs[token.Content]
		arena.Reset()
		rewritten := normalizer.Apply(&arena, arena.Original(token.Content)).Bytes
		s.Longest = max(s.Longest, len(token.Content), len(rewritten))
		if token.Normalized {
			normalized = append(normalized, trie.Entry{Key: string(rewritten), Value: id})
		} else {
			raw = append(raw, trie.Entry{Key: token.Content, Value: id})
		}
	}
	if raw != nil {
		s.raw = trie.New(raw)
	}
	if normalized != nil {
		s.normalized = trie.New(normalized)
	}
}

// None is the id of text between added tokens.
const None = -1

// Split gives out each added token in t, and each stretch between them. It looks
// either for the tokens that match normalised text, or for the others. It passes
// over a token if isText says so of it and of where it came from.
func (s *Set) Split(t text.Text, normalized bool, isText func(Token, text.Span) bool, out func(t text.Text, id int32)) {
	keys := s.raw
	if normalized {
		keys = s.normalized
	}
	b, done := t.Bytes, 0
	for i := 0; keys != nil && i < len(b); {
		if keys.Next(0, b[i]) == 0 {
			i++
			continue
		}
		id, size := keys.Longest(b[i:])
		start, end := i, i+size
		if i += max(size, 1); size == 0 {
			continue
		}
		token := s.Tokens[id]
		if isText(token, t.Source(start, end)) || token.SingleWord && touchesWord(b[:start], b[end:]) {
			continue
		}
		if token.LStrip {
			start = done + len(bytes.TrimRightFunc(b[done:max(start, done)], chars.Space.Has))
		}
		if token.RStrip {
			end = max(end, done) // what lies before done is known to be white space
			end += chars.Span(b[end:], chars.Space, chars.Space)
		}
		if done < start {
			out(t.Slice(done, start), None)
		}
		if start < end {
			out(t.Slice(start, end), id)
		}
		done = end
	}
	if done < len(b) {
		out(t.Slice(done, len(b)), None)
	}
}

func touchesWord(before, after []byte) bool {
	left, _ := utf8.DecodeLastRune(before)
	right, _ := utf8.DecodeRune(after)
	return chars.Word.Has(left) || chars.Word.Has(right)
}
