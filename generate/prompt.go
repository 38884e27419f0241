package generate

import (
	"context"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/chat"
	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/network"
)

// prompt is a request's text as the network takes it. Its slices are its own.
type prompt struct {
	tokens []int // that the answer follows
	source []int // what an encoder reads; nil without one
	forced []int // what its answer must begin with, in place of the checkpoint's own
	turn   chat.Turn
}

// length returns how many of its tokens the request gave.
func (p prompt) length() int {
	if p.source != nil {
		return len(p.source)
	}
	return len(p.tokens)
}

// context returns the tokens that the answer's text goes on from. That of an encoder-decoder begins afresh.
func (p prompt) context() []int {
	if p.source != nil {
		return nil
	}
	return p.tokens
}

// prompt checks a request. Unless there is an encoder, its tokens leave room for `more` in the context.
func (g *Generator) prompt(ctx context.Context, r Request, more int) (p prompt, err error) {
	if !g.valid() {
		return p, errors.WithStack(errNoGenerator)
	} else if ctx == nil {
		return p, errors.New("the context is nil; use context.Background()")
	} else if err := r.check(); err != nil {
		return p, err
	}
	if g.decoder.Encodes() {
		more = 0
	}
	p.tokens, p.turn, err = g.vocabulary.prompt(ctx, r, g.ContextLength()-more)
	if errors.Is(err, ErrTooLong) && g.ContextLength() != g.decoder.MaxTokens {
		return p, g.blameCache(err)
	} else if err != nil {
		return p, err
	}
	if g.decoder.Encodes() {
		err = g.takeAsSource(r, &p)
	}
	if err != nil {
		return p, err
	}
	return p, errors.WithStack(ctx.Err())
}

func (g *Generator) blameCache(tooLong error) error {
	if g.decoder.MaxTokens == 0 {
		return faultf(ErrTooLong, "%v, or give WithCacheSize more than %d bytes", tooLong, g.decoding.CacheLimit)
	}
	return faultf(ErrTooLong, "%v; the model takes %d, but the cache holds fewer, so give WithCacheSize more than %d bytes",
		tooLong, g.decoder.MaxTokens, g.decoding.CacheLimit)
}

// takeAsSource gives a prompt's tokens to the encoder, and the decoder those that it starts with.
func (g *Generator) takeAsSource(r Request, p *prompt) (err error) {
	if r.Continue {
		return faultf(ErrInvalidRequest, "an encoder-decoder begins each answer afresh, so it cannot Continue a message; leave that out")
	}
	p.source = p.tokens
	p.tokens, p.forced, err = g.opening(r)
	if len(p.forced) == 1 && r.bindsText() { // No grammar would let it begin the answer.
		p.tokens = append(p.tokens, p.forced...)
	}
	return err
}

// checkStart finds whether an encoder-decoder's settings say how its answers begin.
func (g *Generator) checkStart() error {
	if start := g.generation.Start; g.decoder.Encodes() && (len(start) != 1 || start[0] < 0 || start[0] >= g.decoder.Vocabulary) {
		return errors.Errorf("the checkpoint's decoder_start_token_id is %v, and an encoder-decoder needs one token from 0 to %d; set it in generation_config.json",
			start, g.decoder.Vocabulary-1)
	}
	return nil
}

// source returns what the scheduler takes for an encoder's tokens, or nil for nil.
func (g *Generator) source(tokens []int) *scheduler.Source {
	if tokens == nil {
		return nil
	}
	return g.decoder.Source(network.Input{IDs: tokens})
}
