package pipeline

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/network"
)

// padding brings each text to one length, as a tokenizer does with padding="max_length".
type padding struct {
	length, id int
	left       bool
	kind       int // the type of its tokens: 1 if the model is given a mask that hides them
}

// paddingOf returns nil for a model that takes a text as it is.
func paddingOf(t *tokenize.Tokenizer, limits family.Limits) (*padding, error) {
	if !limits.Padded {
		return nil, nil
	}
	id, ok := t.ID(t.Named["pad_token"])
	if !ok {
		return nil, errors.Errorf("the model reads padded texts, and its tokenizer has no pad_token; set it in %s", checkpoint.TokenizerConfigFile)
	}
	p := &padding{length: limits.MaxTokens, id: id, left: t.PadsLeft}
	if t.Masks {
		p.kind = 1
	}
	return p, nil
}

func (p *padding) apply(ids []int) network.Input {
	in := network.Input{IDs: slices.Repeat([]int{p.id}, p.length), Types: slices.Repeat([]int{p.kind}, p.length)}
	start := 0
	if p.left {
		start = p.length - len(ids)
	}
	copy(in.IDs[start:], ids)
	clear(in.Types[start:][:len(ids)])
	return in
}
