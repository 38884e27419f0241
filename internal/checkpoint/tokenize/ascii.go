package tokenize

import (
	"encoding/binary"
	"encoding/json"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/chars"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/subword"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/text"
)

// ascii is a short way to the ids of a tokenizer like BERT's. To that, each run of ASCII letters and digits between
// spaces or punctuation is a word, and so is each mark of punctuation. Most are one token, and are found in a table.
// Anything else takes the usual way, up to the next space.
type ascii struct {
	// bytes has the id of each mark, and for every other byte its kind.
	bytes [256]int32
	// lowering has the bit that lowers a letter in each byte, or is 0.
	lowering uint64
	words    []word // by hash; the next free place takes one that collides
}

// The kinds of bytes.
const (
	alphanumeric int32 = -1 - iota
	separator
	unusual
)

// word has up to longestWord letters and digits, and then zeros.
type word struct {
	head uint64
	tail uint32
	id   int32
}

const (
	longestWord = 12
	separators  = " \t\n\r"
	eachByte    = 0x0101010101010101
)

// newASCII returns nil for any other tokenizer.
func newASCII(t *Tokenizer, file *tokenizerFile) *ascii {
	is := func(part json.RawMessage, name string) bool {
		var named struct{ Type string }
		return json.Unmarshal(part, &named) == nil && named.Type == name
	}
	if !is(file.Normalizer, "BertNormalizer") || !is(file.PreTokenizer, "BertPreTokenizer") {
		return nil
	}
	a, arena, scratch := &ascii{}, new(text.Arena), new(subword.Scratch)
	normalized := func(s string) string { return string(t.normalizer.Apply(arena, arena.Original(s)).Bytes) }
	only := func(word string) int32 {
		if pieces := t.model.Tokenize(scratch, nil, []byte(word)); len(pieces) == 1 && pieces[0].ID >= 0 {
			return pieces[0].ID
		}
		return unusual
	}
	for b := range rune(len(a.bytes)) {
		switch _, size := a.letters(uint64(b)); {
		case size > 0:
			a.bytes[b] = alphanumeric
		case strings.ContainsRune(separators, b):
			a.bytes[b] = separator
		case b < utf8.RuneSelf && chars.Punctuation.Has(b):
			a.bytes[b] = only(string(b))
		default:
			a.bytes[b] = unusual
		}
	}
	for _, token := range t.added.Tokens { // They must start where a word ends, as [MASK] does.
		first := token.Content[0]
		if first >= utf8.RuneSelf || !chars.Punctuation.Has(rune(first)) || token.SingleWord || strings.ContainsAny(token.Content+normalized(token.Content), separators) {
			return nil
		}
		a.bytes[first] = unusual
	}
	a.words = make([]word, 1<<bits.Len(uint(len(t.model.IDs)*3/2)))
	for spelling := range t.model.IDs {
		if w, size := a.read([]byte(spelling + padding)); size > 0 && size == len(spelling) && size <= longestWord {
			if w.id = only(spelling); w.id >= 0 {
				*a.find(w) = w
			}
		}
	}
	if normalized("A") == "a" {
		a.lowering = 0x20 * eachByte
	}
	return a
}

// letters returns the letters and digits with which eight bytes start, and how many there are.
func (a *ascii) letters(eight uint64) (uint64, int) {
	const high = 0x80 * eachByte
	within := func(x, least, most uint64) uint64 { return (x + (0x80-least)*eachByte) &^ (x + (0x7f-most)*eachByte) }
	low := eight &^ high
	others := ^(within(low|0x20*eachByte, 'a', 'z') | within(low, '0', '9')) | eight
	size := bits.TrailingZeros64(others&high) / 8
	return (eight | a.lowering) & (1<<(8*size) - 1), size // A digit has that bit already.
}

// padding follows a text, so that read can take 16 bytes at any place in it.
const padding = "                "

// read returns the word with which b starts, and its size if that is up to longestWord, or else more.
func (a *ascii) read(b []byte) (word, int) {
	head, size := a.letters(binary.LittleEndian.Uint64(b))
	if size < 8 {
		return word{head: head}, size
	}
	tail, more := a.letters(binary.LittleEndian.Uint64(b[8:]))
	return word{head: head, tail: uint32(tail)}, size + more
}

// find returns a word's place in the table, or the empty one that it would take.
func (a *ascii) find(w word) *word {
	const mixer = 0x9e3779b97f4a7c15
	for i := (w.head + uint64(w.tail)) * mixer >> 36; ; i++ {
		if at := &a.words[i&uint64(len(a.words)-1)]; at.head == w.head && at.tail == w.tail || at.head == 0 {
			return at
		}
	}
}

// appendWords adds a text's ids, until there are at least want.
func (r *IDReader) appendWords(ids []int, source string, want int) (_ []int, err error) {
	r.padded = append(append(r.padded[:0], source...), padding...)
	a, b := r.ascii, r.padded
	for i := 0; i < len(source) && len(ids) < want && err == nil; {
		switch kind := a.bytes[b[i]]; kind {
		case separator:
			i++
		case alphanumeric:
			w, size := a.read(b[i:])
			if next := a.bytes[b[i+size]]; size <= longestWord && next != unusual {
				if found := a.find(w); found.head != 0 {
					ids, i = append(ids, int(found.id)), i+size
					if next == separator {
						i++
					}
					continue
				}
			}
			ids, i, err = r.appendPieces(ids, source, i, want)
		case unusual:
			ids, i, err = r.appendUnusual(ids, source, i, want)
		default:
			ids, i = append(ids, int(kind)), i+1
		}
	}
	return ids, err
}

// appendPieces is for a word that is not one token. It returns where that ends.
func (r *IDReader) appendPieces(ids []int, source string, start, want int) (_ []int, end int, _ error) {
	a, b := r.ascii, r.padded
	for end = start; a.bytes[b[end]] == alphanumeric; end++ {
		b[end] |= byte(a.lowering)
	}
	if a.bytes[b[end]] == unusual || r.model.Unknown < 0 {
		return r.appendUnusual(ids, source, start, want)
	}
	r.pieces = r.model.Tokenize(&r.scratch, r.pieces[:0], b[start:end])
	for _, piece := range r.pieces {
		ids = append(ids, int(piece.ID))
	}
	return ids, end, nil
}

// appendUnusual reads up to a space that ASCII follows, and returns where that is.
func (r *IDReader) appendUnusual(ids []int, source string, start, want int) (_ []int, end int, _ error) {
	a, b := r.ascii, r.padded
	for end = start; a.bytes[b[end]] != separator || b[end+1] >= utf8.RuneSelf; {
		end++
	}
	e, err := r.read(input{name: "the text", text: source[start:end]}, want-len(ids))
	return appendIDs(ids, e), end, err
}
