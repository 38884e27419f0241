package pattern

import (
	"slices"
	"sort"
)

// Words is a list of texts, in order and with none twice. It is matched a byte at a time.
type Words []string

// NewWords takes over the slice.
func NewWords(texts []string) Words {
	slices.Sort(texts)
	return slices.Compact(texts)
}

// Prefix stands for the bytes so far: the words from From up to To start with those Length bytes.
type Prefix struct{ From, To, Length int32 }

// Start returns the empty prefix.
func (w Words) Start() Prefix { return Prefix{To: int32(len(w))} }

// Whole reports whether the prefix is itself a word, which is then the one at From.
func (w Words) Whole(p Prefix) bool { return p.From < p.To && len(w[p.From]) == int(p.Length) }

// Next returns the prefix after one more byte, and whether any word has it.
func (w Words) Next(p Prefix, b byte) (Prefix, bool) {
	if w.Whole(p) {
		p.From++
	}
	words := w[p.From:p.To]
	if len(words) == 0 || b < words[0][p.Length] || b > words[len(words)-1][p.Length] {
		return p, false
	}
	from := sort.Search(len(words), func(i int) bool { return words[i][p.Length] >= b })
	to := sort.Search(len(words), func(i int) bool { return words[i][p.Length] > b })
	return Prefix{p.From + int32(from), p.From + int32(to), p.Length + 1}, from < to
}
