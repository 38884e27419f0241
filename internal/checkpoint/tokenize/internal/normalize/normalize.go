// Package normalize has the normalisers, which rewrite text before it is split.
package normalize

import (
	"bytes"
	"encoding/json"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/chars"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/component"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/pattern"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/text"
)

// Normalizer is a list of rewrites. The zero value changes nothing.
type Normalizer struct {
	steps  []step
	lowers bool // One of the steps is a Lowercase.
	// FarSighted is set if a rewrite may depend on text that is many words further on.
	FarSighted bool
}

type step func(*text.Arena, text.Text) text.Text

// Apply returns t rewritten.
func (n *Normalizer) Apply(a *text.Arena, t text.Text) text.Text {
	for _, step := range n.steps {
		t = step(a, t)
	}
	return t
}

type spec struct {
	Type        string
	Normalizers []json.RawMessage
	Bert
	StripLeft  bool `json:"strip_left"`
	StripRight bool `json:"strip_right"`
	Pattern    pattern.Spec
	Content    string
	Prepend    string
	Charsmap   []byte `json:"precompiled_charsmap"`
}

// Read adds the normaliser that raw describes.
func (n *Normalizer) Read(raw json.RawMessage) error {
	if component.Absent(raw) {
		return nil
	}
	s := spec{Bert: Bert{CleanText: true, HandleChinese: true, Lowercase: true}}
	if err := json.Unmarshal(raw, &s); err != nil {
		return errors.WithStack(err)
	}
	switch s.Type {
	case "Sequence":
		for _, inner := range s.Normalizers {
			if err := n.Read(inner); err != nil {
				return err
			}
		}
	case "BertNormalizer":
		n.addBert(s.Bert)
	case "NFC":
		n.add(nfc.apply)
	case "NFD":
		n.add(nfd.apply)
	case "NFKC":
		n.add(nfkc.apply)
	case "NFKD":
		n.add(nfkd.apply)
	case "Lowercase":
		n.add(lowercase)
		n.lowers = true
	case "StripAccents":
		n.add(dropMarks(chars.Mark))
	case "Strip":
		n.add(strip(s.StripLeft, s.StripRight))
	case "Prepend":
		n.add(func(a *text.Arena, t text.Text) text.Text { return a.Prepend(s.Prepend, t) })
	case "Nmt":
		n.add(func(a *text.Arena, t text.Text) text.Text { return a.Map(t, nmt) })
	case "ByteLevel":
		n.add((*text.Arena).SpellBytes)
	case "Replace":
		p, err := s.Pattern.Compile()
		if err != nil {
			return errors.WithMessage(err, s.Type)
		}
		n.FarSighted = n.FarSighted || p.FarSighted
		n.add(replace(p, s.Content))
	case "Precompiled":
		m, err := readCharsmap(s.Charsmap)
		if err != nil {
			return errors.WithMessage(err, s.Type)
		}
		n.add(m.apply)
	default:
		return component.Unsupported(s.Type)
	}
	return nil
}

// LowerFirst puts a Lowercase before the other steps, unless it is one of them.
func (n *Normalizer) LowerFirst() {
	if !n.lowers {
		n.steps, n.lowers = append([]step{lowercase}, n.steps...), true
	}
}

func (n *Normalizer) add(s step) { n.steps = append(n.steps, s) }

func replace(p pattern.Pattern, content string) step {
	return func(a *text.Arena, t text.Text) text.Text {
		a.Begin(len(t.Bytes))
		done := 0
		p.Each(t.Bytes, func(start, end int) {
			a.Copy(t.Slice(done, start))
			a.String(content, t.Before(end))
			done = end
		})
		a.Copy(t.Slice(done, len(t.Bytes)))
		return a.End()
	}
}

func strip(left, right bool) step {
	return func(_ *text.Arena, t text.Text) text.Text {
		if left {
			t = t.Slice(chars.Span(t.Bytes, chars.Space, chars.Space), len(t.Bytes))
		}
		if right {
			t = t.Slice(0, len(bytes.TrimRightFunc(t.Bytes, chars.Space.Has)))
		}
		return t
	}
}
