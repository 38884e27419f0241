package subword

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/trie"
)

// unigram picks the pieces whose scores have the greatest sum.
type unigram struct {
	*Model
	pieces       *trie.Trie
	scores       []float64
	unknownScore float64
	bytes        *byteTokens
	narrow       bool // Sums are float32 and run on through a text, as in SentencePiece. Their rounding settles ties.
}

// path is the best way to reach a byte of the word. Its last piece has no size until there is one.
type path struct {
	score    float64
	id, size int32
}

// unknownPenalty is how far SentencePiece puts an unknown character below the rarest piece.
const unknownPenalty = 10

func readUnigram(s *Spec) (*Model, error) {
	var piece string
	var score json.Number
	var rows []json.RawMessage
	if err := json.Unmarshal(s.Vocab, &rows); err != nil {
		return nil, errors.Wrap(err, "vocab")
	}
	entries, scores := make([]trie.Entry, len(rows)), make([]float64, len(rows))
	parse := parseScore
	if s.ExactScores {
		parse = func(number string) (float64, error) { return strconv.ParseFloat(number, 64) }
	}
	for id, row := range rows {
		fields := []any{&piece, &score}
		err := json.Unmarshal(row, &fields)
		if err == nil {
			scores[id], err = parse(string(score))
		}
		if err != nil || len(fields) != 2 {
			return nil, errors.Errorf("vocab: entry %d is %.80s, and must be a piece and its score", id, row)
		}
		entries[id] = trie.Entry{Key: piece, Value: int32(id)}
	}
	return newUnigram(s, entries, scores)
}

func newUnigram(s *Spec, entries []trie.Entry, scores []float64) (*Model, error) {
	ids := make(map[string]int32, len(entries))
	for _, entry := range entries {
		ids[entry.Key] = entry.Value
	}
	m, err := newModel(ids, nil)
	if err != nil {
		return nil, err
	}
	m.Size = len(entries)
	if len(ids) < len(entries) { // a piece is listed twice, and each of its ids decodes
		for _, entry := range entries {
			m.spellings[entry.Value] = entry.Key
		}
	}
	if s.UnknownPiece != nil {
		m.Unknown = int32(slices.IndexFunc(entries, func(e trie.Entry) bool { return e.Key == *s.UnknownPiece }))
	}
	if s.UnknownID != nil && m.Unknown < 0 {
		if m.Unknown = *s.UnknownID; m.Unknown < 0 || int(m.Unknown) >= len(entries) {
			return nil, errors.Errorf("unk_id is %d, and the vocabulary has %d pieces", m.Unknown, len(entries))
		}
	}
	u := &unigram{Model: m, pieces: trie.New(entries), scores: scores, unknownScore: slices.Min(scores) - unknownPenalty}
	if s.ByteFallback {
		u.bytes = m.byteTokens()
	}
	m.Tokenize = cached(u.tokenize)
	return m, nil
}

// parseScore rounds twice, as the JSON reader of Python's tokenizers does: the digits, and then their
// quotient. The last bit decides between orders of the same pieces, as in "00000".
func parseScore(number string) (float64, error) {
	whole, fraction, _ := strings.Cut(number, ".")
	digits, err := strconv.ParseInt(whole+fraction, 10, 64)
	if err != nil {
		return strconv.ParseFloat(number, 64)
	}
	return float64(digits) / math.Pow10(len(fraction)), nil
}

func (u *unigram) tokenize(s *Scratch, out []Token, word []byte) []Token {
	paths := u.search(s, word)
	before := len(out)
	for end := int32(len(word)); end > 0; {
		id, start := paths[end].id, end-paths[end].size
		if id == u.Unknown {
			for start > 0 && paths[start].id == u.Unknown {
				start -= paths[start].size
			}
			if known, ok := u.IDs[string(word[start:end])]; ok {
				id = known
			} else if id >= 0 && u.bytes.cover(word[start:end]) {
				for _, b := range slices.Backward(word[start:end]) {
					out = append(out, Token{u.bytes[b], start, end})
				}
				end = start
				continue
			}
		}
		out = append(out, Token{id, start, end})
		end = start
	}
	slices.Reverse(out[before:])
	return out
}

func (u *unigram) search(s *Scratch, word []byte) []path {
	s.paths = slices.Grow(s.paths[:0], len(word)+1)[:len(word)+1]
	paths := s.paths
	clear(paths)
	paths[0].score = s.Score
	offer := func(start, size int, id int32, score float64) {
		if score += paths[start].score; u.narrow {
			score = float64(float32(score))
		}
		if best := &paths[start+size]; best.size == 0 || score > best.score {
			*best = path{score, id, int32(size)}
		}
	}
	for start := 0; start < len(word); {
		_, charSize := utf8.DecodeRune(word[start:])
		var node int32
		known := false
		for i, b := range word[start:] {
			if node = u.pieces.Next(node, b); node == 0 {
				break
			}
			if id := u.pieces.Value(node); id >= 0 {
				offer(start, i+1, id, u.scores[id])
				known = known || i+1 == charSize
			}
		}
		if !known {
			offer(start, charSize, u.Unknown, u.unknownScore)
		}
		start += charSize
	}
	if u.narrow {
		s.Score = paths[len(word)].score
	}
	return paths
}
