package subword

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/spm"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/trie"
)

// convert builds a model of Python's tokenizers from SentencePiece's pieces, as transformers does.
func (s *Spec) convert() (*Model, error) {
	if s.Type == "Unigram" {
		entries, scores := make([]trie.Entry, len(s.Pieces)), make([]float64, len(s.Pieces))
		for id, piece := range s.Pieces {
			entries[id], scores[id] = trie.Entry{Key: piece.Text, Value: int32(id)}, float64(piece.Score)
		}
		return newUnigram(s, entries, scores)
	}
	b, err := newBPE(s, numbered(s.Pieces), 2*len(s.Pieces))
	if err != nil {
		return nil, err
	}
	for id, piece := range s.Pieces {
		for left, right := range b.halves(piece.Text) {
			b.ranks[pair(left, right)], b.merged = int32(len(b.merged)), append(b.merged, int32(id))
		}
	}
	return b.Model, nil
}

func numbered(pieces []spm.Piece) map[string]int32 {
	ids := make(map[string]int32, len(pieces))
	for id, piece := range pieces {
		ids[piece.Text] = int32(id)
	}
	return ids
}

// halves gives each two tokens that make up a text, with the shortest left one first.
func (m *Model) halves(text string) func(func(left, right int32) bool) {
	return func(yield func(left, right int32) bool) {
		for at := range text {
			if left := m.find(text[:at]); left >= 0 {
				if right := m.find(text[at:]); right >= 0 && !yield(left, right) {
					return
				}
			}
		}
	}
}

// Renumbering gives a SentencePiece model's pieces the ids of another vocabulary.
type Renumbering struct {
	IDs     map[string]int32 // nil keeps the model's own
	Unknown string           // the token for a piece that IDs lacks
	More    map[string]int32 // tokens that no piece becomes
	Decoded map[string]int32 // If it is not nil, ids are spelled by it.
}

// SentencePiece returns a model that finds the pieces that SentencePiece itself finds, in a text that
// it has normalised. If [StartsWords], it may be given the text's words in turn.
func SentencePiece(from *spm.Model, to Renumbering) (*Model, error) {
	own, err := ownModel(from)
	if err != nil {
		return nil, err
	}
	ids := maps.Clone(to.IDs)
	if ids == nil {
		ids, to.Unknown = maps.Clone(own.IDs), from.Pieces[from.UnknownID].Text
	}
	maps.Copy(ids, to.More)
	m, err := newModel(ids, &to.Unknown)
	if err != nil {
		return nil, err
	} else if m.Unknown < 0 {
		return nil, errors.Errorf("the vocabulary lacks its unknown token, %q", to.Unknown)
	}
	if to.Decoded != nil {
		decoded, err := newModel(to.Decoded, nil)
		if err != nil {
			return nil, err
		}
		m.spellings = decoded.spellings
	}
	renumbered := make([]int32, len(from.Pieces))
	for id, piece := range from.Pieces {
		renumbered[id] = m.find(piece.Text)
	}
	m.Tokenize = func(s *Scratch, out []Token, word []byte) []Token {
		before := len(out)
		out = own.Tokenize(s, out, word)
		for i, token := range out[before:] {
			id := renumbered[token.ID]
			if token.ID == own.Unknown { // It goes by its text, which the vocabulary may know.
				id = m.find(string(word[token.Start:token.End]))
			}
			if id < 0 {
				id = m.Unknown
			}
			out[before+i].ID = id
		}
		return out
	}
	return m, nil
}

// StartsWords reports whether every space in a text begins a piece.
func StartsWords(m *spm.Model) bool {
	spellsSpace := false
	for _, piece := range m.Pieces {
		if strings.LastIndex(piece.Text, spm.Space) > 0 {
			return false
		}
		spellsSpace = spellsSpace || piece.Text == spm.Space && piece.Kind == spm.Normal
	}
	return spellsSpace
}

func ownModel(from *spm.Model) (*Model, error) {
	s := &Spec{Options: Options{UnknownToken: &from.Pieces[from.UnknownID].Text, FuseUnknown: true, ByteFallback: from.ByteFallback}}
	if from.Merges {
		return ownBPE(s, from.Pieces)
	}
	m, err := newModel(numbered(from.Pieces), s.UnknownToken)
	if err != nil {
		return nil, err
	}
	u := &unigram{Model: m, scores: make([]float64, len(from.Pieces)), narrow: true}
	var entries []trie.Entry
	lowest := float32(math.MaxFloat32)
	for id, piece := range from.Pieces {
		switch piece.Kind {
		case spm.Normal:
			u.scores[id], lowest = float64(piece.Score), min(lowest, piece.Score)
		case spm.UserDefined:
			u.scores[id] = float64(float32(0.1 * float64(len(piece.Text)-1))) // more than any pieces that it could be cut into
		default:
			continue
		}
		entries = append(entries, trie.Entry{Key: piece.Text, Value: int32(id)})
	}
	u.pieces, u.unknownScore = trie.New(entries), float64(lowest-unknownPenalty)
	if from.ByteFallback {
		u.bytes = m.byteTokens()
	}
	m.Tokenize = u.tokenize // What went before a word can change its tokens, so they are not cached.
	return m, nil
}

// ownBPE merges whichever neighbours make the piece with the best score, and leaves user-defined pieces alone.
func ownBPE(s *Spec, pieces []spm.Piece) (*Model, error) {
	b, err := newBPE(s, numbered(pieces), 2*len(pieces))
	if err != nil {
		return nil, err
	}
	var entries []trie.Entry
	for id, piece := range pieces {
		switch piece.Kind {
		case spm.Normal:
			b.merged = append(b.merged, int32(id))
		case spm.UserDefined:
			entries = append(entries, trie.Entry{Key: piece.Text, Value: int32(id)})
		case spm.Unused:
			return nil, errors.New("BPE with pieces that are marked as unused is not supported")
		}
	}
	slices.SortStableFunc(b.merged, func(x, y int32) int { return cmp.Compare(pieces[y].Score, pieces[x].Score) })
	for rank, id := range b.merged {
		for left, right := range b.halves(pieces[id].Text) {
			b.ranks[pair(left, right)] = int32(rank)
		}
	}
	if entries != nil {
		b.Tokenize = cached(around(trie.New(entries), b.tokenize))
	}
	return b.Model, nil
}

// around takes some pieces whole, and tokenizes what lies between them.
func around(whole *trie.Trie, tokenize func(*Scratch, []Token, []byte) []Token) func(*Scratch, []Token, []byte) []Token {
	return func(s *Scratch, out []Token, word []byte) []Token {
		for done, at := 0, 0; done < len(word); {
			id, size := whole.Longest(word[at:])
			if size == 0 && at < len(word) {
				_, size = utf8.DecodeRune(word[at:])
				at += size
				continue
			}
			before := len(out)
			out = tokenize(s, out, word[done:at])
			for i := before; i < len(out); i++ {
				out[i].Start, out[i].End = out[i].Start+int32(done), out[i].End+int32(done)
			}
			if size > 0 {
				out = append(out, Token{id, int32(at), int32(at + size)})
			}
			at += size
			done = at
		}
		return out
	}
}
