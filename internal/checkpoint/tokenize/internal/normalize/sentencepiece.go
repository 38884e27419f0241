package normalize

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/chars"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/spm"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/text"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/trie"
)

// sentencePiece normalises as SentencePiece itself does. It takes the longest rule at each place,
// where a Precompiled takes one for each cluster of characters.
type sentencePiece struct {
	rules                *charsmap  // may be nil
	kept                 *trie.Trie // the user-defined pieces, which no rule touches
	addsPrefix, squeezes bool
	continues            bool // The text goes on from a word.
}

// AddSentencePiece adds a model's own normaliser. If continues, it reads each text as what follows a word.
func (n *Normalizer) AddSentencePiece(m *spm.Model, continues bool) (err error) {
	s := &sentencePiece{addsPrefix: m.AddsPrefix && !continues, squeezes: m.Squeezes, continues: continues}
	var entries []trie.Entry
	for _, piece := range m.Pieces {
		if piece.Kind == spm.UserDefined {
			entries = append(entries, trie.Entry{Key: piece.Text})
		}
	}
	s.kept = trie.New(entries)
	if len(m.Charsmap) > 0 {
		s.rules, err = readCharsmap(m.Charsmap)
	}
	n.add(s.apply)
	return err
}

// next returns what the first size bytes of b become.
func (s *sentencePiece) next(b []byte) (replacement []byte, size int) {
	if _, size = s.kept.Longest(b); size > 0 {
		return b[:size], size
	}
	if s.rules != nil {
		if replacement, size = s.rules.match(b, true); size > 0 {
			return replacement, size
		}
	}
	_, size = utf8.DecodeRune(b)
	return b[:size], size
}

func (s *sentencePiece) apply(a *text.Arena, t text.Text) text.Text {
	a.Begin(2 * len(t.Bytes))
	afterSpace, prefixed := s.squeezes && !s.continues, !s.addsPrefix
	for at := 0; at < len(t.Bytes); {
		replacement, size := s.next(t.Bytes[at:])
		from := t.Source(at, at+size)
		at += size
		if afterSpace {
			replacement = bytes.TrimLeft(replacement, " ")
		}
		if !prefixed && (len(replacement) > 0 || !s.squeezes) {
			a.String(spm.Space, from)
			prefixed = true
		}
		for _, r := range string(replacement) {
			afterSpace = s.squeezes && r == ' '
			if r == ' ' {
				r = '▁'
			}
			a.Rune(r, from)
		}
	}
	if t = a.End(); s.squeezes {
		t = t.Slice(0, len(bytes.TrimRight(t.Bytes, spm.Space)))
	}
	return t
}

// AddSigLIP adds what SigLIP's class does first. It drops ASCII's punctuation, leaves single spaces
// between words, and marks the start of the whole text as the start of a word.
func (n *Normalizer) AddSigLIP(lowers bool) {
	if lowers {
		n.add(endSigmas)
		n.add(lowercase)
		n.lowers = true
	}
	n.add(func(a *text.Arena, t text.Text) text.Text {
		a.Begin(len(spm.Space) + len(t.Bytes))
		begun, space := len(t.From) > 0 && t.From[0].Start == 0, -1
		if begun {
			a.String(spm.Space, t.From[0])
		}
		for i, r := range string(t.Bytes) {
			switch {
			case chars.Space.Has(r) || r == '▁' || '\x1c' <= r && r <= '\x1f':
				space = i
			case r >= utf8.RuneSelf || !unicode.IsPunct(r) && !unicode.IsSymbol(r):
				if begun && space >= 0 {
					a.Rune(' ', t.From[space])
				}
				a.Rune(r, t.From[i])
				begun, space = true, -1
			}
		}
		return a.End()
	})
}

// endSigmas gives a capital sigma at the end of a word the form that it has there, as Python's lower does.
func endSigmas(a *text.Arena, t text.Text) text.Text {
	const sigma = "Σ"
	if !bytes.Contains(t.Bytes, []byte(sigma)) {
		return t
	}
	ignorable := func(r rune) bool {
		return unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf, unicode.Lm, unicode.Sk) || strings.ContainsRune("'.:·\u0387\u055f\u05f4‘’\u2024\u2027︓﹒﹕＇．：", r)
	}
	cased := func(r rune, _ int) bool {
		return unicode.In(r, unicode.Lu, unicode.Ll, unicode.Lt, unicode.Other_Lowercase, unicode.Other_Uppercase)
	}
	a.Begin(len(t.Bytes))
	for i, r := range string(t.Bytes) {
		if r == 'Σ' && cased(utf8.DecodeLastRune(bytes.TrimRightFunc(t.Bytes[:i], ignorable))) &&
			!cased(utf8.DecodeRune(bytes.TrimLeftFunc(t.Bytes[i+len(sigma):], ignorable))) {
			r = 'ς'
		}
		a.Rune(r, t.From[i])
	}
	return a.End()
}
