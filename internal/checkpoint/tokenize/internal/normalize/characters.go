package normalize

import (
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/chars"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/text"
)

// Bert holds the settings of BertNormalizer.
type Bert struct {
	CleanText     bool  `json:"clean_text"`
	HandleChinese bool  `json:"handle_chinese_chars"`
	StripAccents  *bool `json:"strip_accents"` // nil follows Lowercase
	Lowercase     bool
}

// addBert adds a BertNormalizer.
func (n *Normalizer) addBert(b Bert) {
	n.add(b.clean)
	if b.StripAccents == nil && b.Lowercase || b.StripAccents != nil && *b.StripAccents {
		n.add(nfd.apply)
		n.add(dropMarks(chars.Accent))
	}
	if b.Lowercase {
		n.add(lowercase)
	}
}

func (b Bert) clean(a *text.Arena, t text.Text) text.Text {
	a.Begin(len(t.Bytes))
	for i := 0; i < len(t.Bytes); {
		r, size := utf8.DecodeRune(t.Bytes[i:])
		switch class, from := chars.Of(r), t.From[i]; {
		case b.CleanText && class&chars.Control != 0:
		case b.CleanText && class&chars.Space != 0:
			a.Rune(' ', from)
		case b.HandleChinese && isChinese(r):
			a.Rune(' ', from)
			a.Rune(r, from)
			a.Rune(' ', from)
		default:
			a.Rune(r, from)
		}
		i += size
	}
	return a.End()
}

// isChinese has Python's ranges, which leave out U+2B820 to U+2B91F.
func isChinese(r rune) bool {
	return r >= 0x3400 && (r <= 0x4dbf || 0x4e00 <= r && r <= 0x9fff || 0xf900 <= r && r <= 0xfaff ||
		0x20000 <= r && r <= 0x2a6df || 0x2a700 <= r && r <= 0x2b81f ||
		0x2b920 <= r && r <= 0x2ceaf || 0x2f800 <= r && r <= 0x2fa1f)
}

func lowercase(a *text.Arena, t text.Text) text.Text {
	a.Begin(len(t.Bytes))
	for i := 0; i < len(t.Bytes); {
		r, size := utf8.DecodeRune(t.Bytes[i:])
		a.Rune(chars.Lower(r), t.From[i])
		if r == 'İ' { // the one letter whose lower case is two characters
			a.Rune('\u0307', t.From[i])
		}
		i += size
	}
	return a.End()
}

func dropMarks(class chars.Class) step {
	keep := func(r rune) rune {
		if class.Has(r) {
			return -1
		}
		return r
	}
	return func(a *text.Arena, t text.Text) text.Text {
		if t.IsASCII() {
			return t
		}
		return a.Map(t, keep)
	}
}

func nmt(r rune) rune {
	switch r {
	case '\t', '\n', '\f', '\r', 0x1680, 0x200b, 0x200c, 0x200d, 0x200e, 0x200f, 0x2028, 0x2029, 0x2581, 0xfeff, 0xfffd:
		return ' '
	case 0x7f, 0x8f, 0x9f:
		return -1
	}
	if 0 < r && r < ' ' {
		return -1
	}
	return r
}
