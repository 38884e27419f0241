// Package split has the pre-tokenizers, which cut text into the words that a model reads one at a time.
package split

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/chars"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/component"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/pattern"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/text"
)

// Splitter is a list of steps, each of which works on the pieces from the one before.
// The zero value leaves a text whole.
type Splitter struct {
	steps []step
	// FarSighted is set if a cut may depend on text that is many words further on.
	FarSighted bool
}

// Sink takes words in order. None is empty.
type Sink func(text.Text)

// step returns a sink that hands its pieces on to next.
type step func(a *text.Arena, next Sink) Sink

// To returns a sink that splits texts and gives the words to out. It is not safe to share.
func (s *Splitter) To(a *text.Arena, out Sink) Sink {
	for i := len(s.steps) - 1; i >= 0; i-- {
		out = s.steps[i](a, out)
	}
	return out
}

type spec struct {
	Type          string
	Pretokenizers []json.RawMessage
	component.Metaspace
	Split            bool
	UseRegex         bool `json:"use_regex"`
	IndividualDigits bool `json:"individual_digits"`
	Pattern          pattern.Spec
	Behavior         string
	Invert           bool
	Delimiter        string
}

// Read adds the pre-tokenizer that raw describes.
func (s *Splitter) Read(raw json.RawMessage) error {
	if component.Absent(raw) {
		return nil
	}
	c := spec{Split: true, UseRegex: true}
	if err := json.Unmarshal(raw, &c); err != nil {
		return errors.WithStack(err)
	}
	how, ok := behaviors[cmp.Or(c.Behavior, "Isolated")]
	if !ok {
		return errors.Errorf("%s: behavior %q is not supported", c.Type, c.Behavior)
	}
	switch c.Type {
	case "Sequence":
		for _, inner := range c.Pretokenizers {
			if err := s.Read(inner); err != nil {
				return err
			}
		}
	case "BertPreTokenizer":
		s.addBert()
	case "ByteLevel":
		s.addByteLevel(c.AddPrefixSpace == nil || *c.AddPrefixSpace, c.UseRegex)
	case "Whitespace":
		s.cut(pattern.Words, removed, true)
	case "WhitespaceSplit":
		s.cut(pattern.Char(chars.Space), removed, false)
	case "Punctuation":
		s.cut(pattern.Char(chars.Punctuation), how, false)
	case "Digits":
		if !c.IndividualDigits {
			how = contiguous
		}
		s.cut(pattern.Char(chars.Digit), how, false)
	case "CharDelimiterSplit":
		if _, err := component.Char("delimiter", c.Delimiter); err != nil {
			return errors.WithMessage(err, c.Type)
		}
		s.cut(pattern.Literal(c.Delimiter), removed, false)
	case "Split":
		p, err := c.Pattern.Compile()
		if err != nil {
			return errors.WithMessage(err, c.Type)
		}
		s.cut(p, how, c.Invert)
	case "Metaspace":
		mark, scheme, err := c.Read()
		if err != nil {
			return errors.WithMessage(err, c.Type)
		}
		s.addMetaspace(mark, scheme, c.Split)
	default:
		return component.Unsupported(c.Type)
	}
	return nil
}

// addBert adds a BertPreTokenizer.
func (s *Splitter) addBert() {
	s.cut(pattern.Char(chars.Space), removed, false)
	s.cut(pattern.Char(chars.Punctuation), isolated, false)
}

// addByteLevel adds a ByteLevel pre-tokenizer.
func (s *Splitter) addByteLevel(prefixSpace, useRegex bool) {
	if prefixSpace {
		s.rewrite(func(a *text.Arena, t text.Text) text.Text {
			if t.Bytes[0] == ' ' {
				return t
			}
			return a.Prepend(" ", t)
		})
	}
	if useRegex {
		s.cut(pattern.GPT2, isolated, false)
	}
	s.rewrite((*text.Arena).SpellBytes)
}

func (s *Splitter) addMetaspace(mark rune, scheme string, split bool) {
	prefix := []byte(string(mark))
	s.rewrite(func(a *text.Arena, t text.Text) text.Text {
		a.Begin(len(prefix) + len(t.Bytes))
		marked := t.Bytes[0] == ' ' || bytes.HasPrefix(t.Bytes, prefix)
		if !marked && (scheme == "always" || scheme == "first" && t.From[0].Start == 0) {
			a.Rune(mark, t.From[0])
		}
		for i := bytes.IndexByte(t.Bytes, ' '); i >= 0; i = bytes.IndexByte(t.Bytes, ' ') {
			a.Copy(t.Slice(0, i))
			a.Rune(mark, t.From[i])
			t = t.Slice(i+1, len(t.Bytes))
		}
		a.Copy(t)
		return a.End()
	})
	if split {
		s.AddWordsFrom(string(mark))
	}
}

// AddWordsFrom adds a cut before each mark.
func (s *Splitter) AddWordsFrom(mark string) { s.cut(pattern.Literal(mark), mergedWithNext, false) }

func (s *Splitter) rewrite(f func(*text.Arena, text.Text) text.Text) {
	s.steps = append(s.steps, func(a *text.Arena, next Sink) Sink {
		return func(t text.Text) { next(f(a, t)) }
	})
}
