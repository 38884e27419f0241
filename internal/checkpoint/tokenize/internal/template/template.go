// Package template reads the post-processors. Every kind comes down to where the
// special tokens go, which type ids are given, and whether offsets lose their spaces.
package template

import (
	"encoding/json"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/component"
)

// Item is a special token, or the tokens of one of the texts.
type Item struct {
	Special bool
	ID      int // the token's id, or the text's index
	TypeID  int
}

// Layout is the order of a result.
type Layout []Item

// Specials counts the special tokens.
func (l Layout) Specials() int {
	n := 0
	for _, item := range l {
		if item.Special {
			n++
		}
	}
	return n
}

// Trim is one pass that takes the spaces at a token's ends out of its offsets.
type Trim struct {
	KeepPrefixSpace bool // one space before the first token was not in the text
}

// Template is a whole post-processor.
type Template struct {
	Single, Pair Layout
	Trims        []Trim
	EndsOnce     bool // A text that ends with the token that is to follow it does not get it twice.

	laidOut bool
}

// Wrap puts each text between two lists of special tokens, and gives the second the type id 1.
func Wrap(before, after []int) Template {
	var t Template
	for i := range 2 {
		t.Single = t.Pair
		for _, id := range before {
			t.Pair = append(t.Pair, Item{true, id, i})
		}
		t.Pair = append(t.Pair, Item{false, i, i})
		for _, id := range after {
			t.Pair = append(t.Pair, Item{true, id, i})
		}
	}
	return t
}

// Around puts all the texts between two lists of special tokens.
func Around(before, after []int) Template {
	single := Wrap(before, after).Single
	return Template{Single: single, Pair: slices.Insert(slices.Clone(single), len(before)+1, Item{ID: 1})}
}

// Bert is "CLS A SEP B SEP".
func Bert(cls, sep int) Template {
	pair := Layout{{true, cls, 0}, {false, 0, 0}, {true, sep, 0}, {false, 1, 1}, {true, sep, 1}}
	return Template{Single: pair[:3], Pair: pair}
}

// Roberta is "CLS A SEP SEP B SEP", with the given type id from B on.
func Roberta(cls, sep, typeID int) Template {
	pair := Layout{{true, cls, 0}, {false, 0, 0}, {true, sep, 0}, {true, sep, 0}, {false, 1, typeID}, {true, sep, typeID}}
	return Template{Single: pair[:3], Pair: pair}
}

type reference struct {
	ID     string
	TypeID int `json:"type_id"`
}

type piece struct{ Sequence, SpecialToken *reference }

type spec struct {
	Type           string
	Processors     []json.RawMessage
	TrimOffsets    bool `json:"trim_offsets"`
	AddPrefixSpace bool `json:"add_prefix_space"`
	Cls, Sep       namedID
	Single, Pair   []piece
	SpecialTokens  map[string]struct{ IDs []uint32 } `json:"special_tokens"`
}

// namedID is the id in ["[CLS]", 101].
type namedID uint32

func (id *namedID) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[]any{new(string), (*uint32)(id)})
}

// Read returns the post-processor that raw describes.
func Read(raw json.RawMessage) (Template, error) {
	t := Wrap(nil, nil)
	err := t.read(raw)
	return t, err
}

func (t *Template) read(raw json.RawMessage) error {
	if component.Absent(raw) {
		return nil
	}
	s := spec{TrimOffsets: true, AddPrefixSpace: true}
	err := json.Unmarshal(raw, &s)
	if err != nil {
		return errors.WithStack(err)
	}
	if s.TrimOffsets && (s.Type == "ByteLevel" || s.Type == "RobertaProcessing") {
		t.Trims = append(t.Trims, Trim{s.AddPrefixSpace})
	}
	var next Template
	switch s.Type {
	case "ByteLevel":
		return nil
	case "Sequence":
		for _, inner := range s.Processors {
			if err := t.read(inner); err != nil {
				return err
			}
		}
		return nil
	case "BertProcessing":
		next = Bert(int(s.Cls), int(s.Sep))
	case "RobertaProcessing":
		next = Roberta(int(s.Cls), int(s.Sep), 0)
	case "TemplateProcessing":
		if next.Single, err = s.layout(s.Single, 1); err != nil {
			return errors.WithMessage(err, "TemplateProcessing: single")
		}
		if next.Pair, err = s.layout(s.Pair, 2); err != nil {
			return errors.WithMessage(err, "TemplateProcessing: pair")
		}
	default:
		return component.Unsupported(s.Type)
	}
	if t.laidOut {
		return errors.Errorf("%s after another processor that adds special tokens is not supported; join them in one template", s.Type)
	}
	t.Single, t.Pair, t.laidOut = next.Single, next.Pair, true
	return nil
}

func (s *spec) layout(pieces []piece, texts int) (Layout, error) {
	var layout Layout
	for i, p := range pieces {
		switch {
		case p.SpecialToken != nil:
			token, ok := s.SpecialTokens[p.SpecialToken.ID]
			if !ok {
				return nil, errors.Errorf("%q is not in special_tokens", p.SpecialToken.ID)
			}
			for _, id := range token.IDs {
				layout = append(layout, Item{true, int(id), p.SpecialToken.TypeID})
			}
		case p.Sequence != nil && p.Sequence.ID == "A":
			layout = append(layout, Item{false, 0, p.Sequence.TypeID})
		case p.Sequence != nil && p.Sequence.ID == "B" && texts == 2:
			layout = append(layout, Item{false, 1, p.Sequence.TypeID})
		default:
			return nil, errors.Errorf("item %d is neither a special token nor one of the texts", i+1)
		}
	}
	return layout, nil
}
