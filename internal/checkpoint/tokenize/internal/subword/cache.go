package subword

import "hash/maphash"

// cache remembers the tokens of short words, since most of a text is words seen
// before. A new word takes the place of the one with the same hash.
type cache [4096]entry

// entry fills one line of the CPU's cache.
type entry struct {
	size, count uint8
	word        [22]byte
	tokens      [5]struct {
		id         int32
		start, end uint16
	}
}

var seed = maphash.MakeSeed()

// cached wraps a model's Tokenize.
func cached(tokenize func(*Scratch, []Token, []byte) []Token) func(*Scratch, []Token, []byte) []Token {
	return func(s *Scratch, out []Token, word []byte) []Token {
		if len(word) > len(entry{}.word) {
			return tokenize(s, out, word)
		}
		if s.cache == nil {
			s.cache = new(cache)
		}
		e := &s.cache[maphash.Bytes(seed, word)%uint64(len(s.cache))]
		if string(e.word[:e.size]) == string(word) {
			for _, token := range e.tokens[:e.count] {
				out = append(out, Token{token.id, int32(token.start), int32(token.end)})
			}
			return out
		}
		before := len(out)
		out = tokenize(s, out, word)
		if tokens := out[before:]; len(tokens) <= len(e.tokens) {
			e.size, e.count = uint8(copy(e.word[:], word)), uint8(len(tokens))
			for i, token := range tokens {
				e.tokens[i].id, e.tokens[i].start, e.tokens[i].end = token.ID, uint16(token.Start), uint16(token.End)
			}
		}
		return out
	}
}
