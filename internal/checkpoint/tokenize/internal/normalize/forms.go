package normalize

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/chars"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/text"
)

// form is a Unicode normal form. Package norm supplies only the tables, since it
// tracks no sources, breaks up long runs of marks, and knows characters that Python leaves alone.
type form struct {
	tables   norm.Form
	composes bool
}

var (
	nfd  = form{norm.NFD, false}
	nfc  = form{norm.NFD, true}
	nfkd = form{norm.NFKD, false}
	nfkc = form{norm.NFKD, true}
)

func (f form) apply(a *text.Arena, t text.Text) text.Text {
	if t.IsASCII() {
		return t
	}
	edits := f.decompose(t.Bytes, a.Edits(len(t.Bytes)))
	orderMarks(edits)
	if f.composes {
		edits = compose(edits)
	}
	return a.Apply(t, edits)
}

// Hangul syllables are not in the tables: they are numbered by their letters.
const (
	firstSyllable, syllables = 0xac00, 11172
	firstLead                = 0x1100
	firstVowel, vowels       = 0x1161, 21
	noTail, tails            = 0x11a7, 28
)

func (f form) decompose(b []byte, edits []text.Edit) []text.Edit {
	for len(b) > 0 {
		r, size := utf8.DecodeRune(b)
		first := len(edits)
		if s := r - firstSyllable; 0 <= s && s < syllables {
			edits = append(edits, text.Edit{Rune: firstLead + s/(vowels*tails)}, text.Edit{Rune: firstVowel + s/tails%vowels, Change: 1})
			if s%tails != 0 {
				edits = append(edits, text.Edit{Rune: noTail + s%tails, Change: 1})
			}
		} else if chars.Decomposes.Has(r) {
			for i, part := range string(f.tables.Properties(b).Decomposition()) {
				edits = append(edits, text.Edit{Rune: part, Change: int32(min(i, 1))})
			}
		}
		if len(edits) == first {
			edits = append(edits, text.Edit{Rune: r})
		}
		b = b[size:]
	}
	return edits
}

func combiningClass(r rune) int {
	if !chars.Reorders.Has(r) {
		return 0
	}
	return int(norm.NFD.PropertiesString(string(r)).CCC())
}

func orderMarks(edits []text.Edit) {
	for i := 0; i < len(edits); i++ {
		start := i
		for i < len(edits) && chars.Reorders.Has(edits[i].Rune) {
			i++
		}
		if i-start > 1 {
			slices.SortStableFunc(edits[start:i], func(a, b text.Edit) int {
				return cmp.Compare(combiningClass(a.Rune), combiningClass(b.Rune))
			})
		}
	}
}

func compose(edits []text.Edit) []text.Edit {
	out := edits[:0]
	starter, lastClass := -1, -1
	for _, edit := range edits {
		class := combiningClass(edit.Rune)
		if starter >= 0 && lastClass < class {
			if r, ok := composite(out[starter].Rune, edit.Rune); ok {
				out[starter] = text.Edit{Rune: r, Change: out[starter].Change + edit.Change - 1}
				continue
			}
		}
		if lastClass = class; class == 0 {
			starter, lastClass = len(out), -1
		}
		out = append(out, edit)
	}
	return out
}

func composite(first, second rune) (rune, bool) {
	if second < '\u0300' || norm.NFC.PropertiesString(string(second)).BoundaryBefore() {
		return 0, false
	}
	both := norm.NFC.String(string([]rune{first, second}))
	r, size := utf8.DecodeRuneInString(both)
	return r, size == len(both) && chars.Decomposes.Has(r)
}
