package subword

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"
)

// bpe starts from characters, and merges neighbours in the order of its list of merges.
type bpe struct {
	*Model
	ranks  map[uint64]int32 // by pair of ids
	merged []int32          // the id that each rank gives
	short  [0x800]int32     // the ids of the characters of one and two bytes
	bytes  *byteTokens

	suffix                                string
	hasUnknown, fuseUnknown, ignoreMerges bool
}

// symbol is a link in the list of a word's tokens. One that was merged away has no size.
type symbol struct{ id, size, previous, next int32 }

func pair(left, right int32) uint64 { return uint64(uint32(left))<<32 | uint64(uint32(right)) }

func readBPE(s *Spec, ids map[string]int32) (*Model, error) {
	if s.Dropout != 0 {
		return nil, errors.New("BPE's dropout gives random tokens and is not supported; set it to null")
	}
	if s.Vocab == nil {
		return withMerges(s, ids, splitMerges(s.MergeLines))
	}
	// Newer files give a merge as a pair, and older ones as a line.
	if bytes.HasPrefix(bytes.TrimSpace(bytes.TrimPrefix(s.Merges, []byte("["))), []byte("[")) {
		var merges [][]string
		if err := json.Unmarshal(s.Merges, &merges); err != nil {
			return nil, errors.Wrap(err, "merges")
		}
		return withMerges(s, ids, merges)
	}
	var lines []string
	if err := json.Unmarshal(s.Merges, &lines); err != nil {
		return nil, errors.Wrap(err, "merges")
	}
	return withMerges(s, ids, splitMerges(lines))
}

func splitMerges(lines []string) [][]string {
	merges := make([][]string, 0, len(lines))
	for _, line := range lines {
		if !strings.HasPrefix(line, "#version") {
			merges = append(merges, strings.Split(line, " "))
		}
	}
	return merges
}

// newBPE returns a model that has room for some merges, and none yet.
func newBPE(s *Spec, ids map[string]int32, merges int) (*bpe, error) {
	m, err := newModel(ids, s.UnknownToken)
	if err != nil {
		return nil, err
	}
	b := &bpe{
		Model: m, ranks: make(map[uint64]int32, merges), merged: make([]int32, 0, merges),
		suffix: s.Suffix, hasUnknown: s.UnknownToken != nil, fuseUnknown: s.FuseUnknown, ignoreMerges: s.IgnoreMerges,
	}
	for r := range b.short {
		b.short[r] = m.find(string(rune(r)))
	}
	if s.ByteFallback {
		b.bytes = m.byteTokens()
	}
	m.Prefix, m.Tokenize = s.Prefix, cached(b.tokenize)
	return b, nil
}

func withMerges(s *Spec, ids map[string]int32, merges [][]string) (*Model, error) {
	b, err := newBPE(s, ids, len(merges))
	if err != nil {
		return nil, err
	}
	for rank, parts := range merges {
		if len(parts) != 2 {
			return nil, errors.Errorf("merge %d is %q, and must be two tokens", rank+1, parts)
		}
		left, right := b.find(parts[0]), b.find(parts[1])
		b.merged = append(b.merged, b.find(parts[0]+parts[1][min(len(s.Prefix), len(parts[1])):]))
		if left < 0 || right < 0 || b.merged[rank] < 0 {
			return nil, errors.Errorf("merge %d, %q, needs a token that the vocabulary lacks; take both from one checkpoint", rank+1, parts)
		}
		b.ranks[pair(left, right)] = int32(rank)
	}
	return b.Model, nil
}

func (b *bpe) tokenize(s *Scratch, out []Token, word []byte) []Token {
	if b.ignoreMerges {
		if id, ok := b.IDs[string(word)]; ok {
			return append(out, Token{id, 0, int32(len(word))})
		}
	}
	b.spell(s, word)
	b.merge(s)
	out = slices.Grow(out, len(s.symbols))
	var at int32
	for _, symbol := range s.symbols {
		if symbol.size > 0 {
			out = append(out, Token{symbol.id, at, at + symbol.size})
			at += symbol.size
		}
	}
	return out
}

// spell makes a symbol of each character. As in Python, a character is dropped if
// there is no unknown token, and byte tokens overtake an unknown one just before them.
func (b *bpe) spell(s *Scratch, word []byte) {
	s.symbols = slices.Grow(s.symbols[:0], utf8.RuneCount(word))
	add := func(id int32, size int) {
		if n := int32(len(s.symbols)); size > 0 {
			s.symbols = append(s.symbols, symbol{id, int32(size), n - 1, n + 1})
		}
	}
	unknown := 0
	for i := 0; i < len(word); {
		r, size := utf8.DecodeRune(word[i:])
		key := word[i : i+size]
		if b.Prefix != "" || b.suffix != "" {
			key = b.withAffixes(s, key, i == 0, i+size == len(word))
		}
		i += size
		id := int32(-1)
		if len(key) == size && int(r) < len(b.short) {
			id = b.short[r]
		} else if found, ok := b.IDs[string(key)]; ok {
			id = found
		}
		switch {
		case id >= 0:
			add(b.Unknown, unknown)
			add(id, size)
			unknown = 0
		case b.bytes.cover(key):
			for _, c := range key {
				add(b.bytes[c], 1)
			}
		case b.hasUnknown && b.fuseUnknown:
			unknown += size
		case b.hasUnknown:
			add(b.Unknown, unknown)
			unknown = size
		}
	}
	add(b.Unknown, unknown)
}

func (b *bpe) withAffixes(s *Scratch, char []byte, first, last bool) []byte {
	s.key = s.key[:0]
	if !first {
		s.key = append(s.key, b.Prefix...)
	}
	s.key = append(s.key, char...)
	if last {
		s.key = append(s.key, b.suffix...)
	}
	return s.key
}

func (b *bpe) merge(s *Scratch) {
	symbols, count := s.symbols, int32(len(s.symbols))
	rankAt := func(at int32) (int32, bool) {
		if at < 0 || symbols[at].size == 0 || symbols[at].next == count {
			return 0, false
		}
		rank, ok := b.ranks[pair(symbols[at].id, symbols[symbols[at].next].id)]
		return rank, ok
	}
	offer := func(at int32) {
		if rank, ok := rankAt(at); ok {
			s.queue.push(pair(rank, at))
		}
	}
	s.queue = slices.Grow(s.queue[:0], len(symbols))
	for at := range count {
		offer(at)
	}
	for len(s.queue) > 0 {
		top := s.queue.pop()
		id, at := b.merged[top>>32], int32(top)
		if rank, ok := rankAt(at); !ok || b.merged[rank] != id {
			continue // a neighbour was merged first
		}
		left, right := &symbols[at], &symbols[symbols[at].next]
		left.id, left.size, left.next = id, left.size+right.size, right.next
		right.size = 0
		if left.next < count {
			symbols[left.next].previous = at
		}
		offer(left.previous)
		offer(at)
	}
}
