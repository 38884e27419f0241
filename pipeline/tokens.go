package pipeline

import (
	"cmp"
	"context"
	"math"

	"github.com/pkg/errors"
	"golang.org/x/sync/semaphore"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/network"
)

// usualTokens is the limit for a folder that states none.
const usualTokens = 512

// readTokenizer loads the tokenizer, and settles the limit on a text's tokens.
func (r *reader) readTokenizer(c *network.Checkpoint) (err error) {
	module, limits := c.Sentence.Transformer, c.Limits()
	if r.tokenizer, err = tokenize.Load(c.TokenizerFolder); err != nil {
		return errors.WithMessage(err, "tokenizer")
	}
	if module.Lowers {
		r.tokenizer.Lowercase()
	}
	if r.padding, err = paddingOf(r.tokenizer, limits); err != nil {
		return err
	}
	const none = math.MaxInt32
	positions := cmp.Or(max(limits.MaxTokens, 0), none)
	own := cmp.Or(r.tokenizer.Limit, none)
	if c.Modules && limits.Positions > 0 { // sentence-transformers does not know that a stretched rope reaches further.
		own = min(own, limits.Positions)
	}
	r.limit = min(positions, cmp.Or(module.MaxTokens, own))
	if r.limit == none {
		r.limit = cmp.Or(limits.Positions, usualTokens)
	}
	if r.maxTokens != nil {
		r.limit = *r.maxTokens
		if r.limit < 1 || r.limit > positions {
			return errors.Errorf("WithMaxTokens(%d): the model takes from 1 to %d", r.limit, positions)
		}
	}
	return nil
}

func (r *reader) input(e tokenize.Encoding) network.Input {
	if r.padding != nil {
		return r.padding.apply(e.IDs)
	} else if !r.tokenizer.Typed {
		clear(e.TypeIDs)
	}
	return network.Input{IDs: e.IDs, Types: e.TypeIDs}
}

// encode tokenizes a text after a prompt, and cuts it to the limit.
func (r *reader) encode(ctx context.Context, prompt, text string) (tokenize.Encoding, error) {
	return r.tokenizer.Encode(text, r.options(ctx, prompt))
}

// part tokenizes one text of a pair, and cuts it to so many tokens.
func (r *reader) part(ctx context.Context, name, text string, most int) (tokenize.Part, error) {
	return r.tokenizer.Part(name, text, tokenize.Options{MaxTokens: &most, Turn: turn(ctx)})
}

func (r *reader) options(ctx context.Context, prompt string) tokenize.Options {
	return tokenize.Options{MaxTokens: &r.limit, Prompt: prompt, Turn: turn(ctx)}
}

// turn makes heavy tokenizing wait at the gate, for a call that the packer has admitted.
func turn(ctx context.Context) func() (func(), error) {
	return func() (func(), error) {
		e, err := engine.Get()
		if err != nil {
			return nil, err
		}
		return gate.Of(e).Turn(gate.Admitted(ctx))
	}
}

// maxWholeBytes bounds the memory of a text that is not cut, whose tokens are all held at once.
const maxWholeBytes = 2 << 20

// hugeTexts bounds that memory across callers, for the texts of more than hugeBytes. Each of them has
// enough windows to keep all workers busy, so nothing is lost while others wait.
var hugeTexts = semaphore.NewWeighted(2 * maxWholeBytes)

const hugeBytes = 128 << 10

// holdWhole waits until all of a text's tokens may be held.
func holdWhole(ctx context.Context, text string) (release func(), _ error) {
	size := int64(len(text))
	switch {
	case size > maxWholeBytes:
		return nil, errors.Wrapf(ErrTooLong, "it has more than %d bytes; split it", maxWholeBytes)
	case size <= hugeBytes:
		return func() {}, nil
	}
	return func() { hugeTexts.Release(size) }, errors.WithStack(hugeTexts.Acquire(ctx, size))
}
