package generate

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/pkg/errors"
	"go.uber.org/atomic"
	"golang.org/x/sync/errgroup"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/decode/chat"
	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/decode/search"
	"github.com/ndtorch/ndtorch/internal/decode/state"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
)

var errNoGenerator = errors.New("nil or zero-value Generator; get one from Load")

// Generator is a loaded language model. It is safe to share.
type Generator struct {
	vocabulary *vocabulary
	generation *checkpoint.Generation
	decoder    *decoder
	draft      *draft // nil without one
	scheduler  *scheduler.Scheduler
	cacheLimit int64
	longest    int // the limit on a text in that cache
	closing    sync.Once

	guessed, kept atomic.Int64
}

// Load reads a checkpoint's folder, and starts the engine if need be. Close the generator when done.
func Load(dir string, options ...Option) (_ *Generator, err error) {
	defer func() { err = errors.Wrapf(err, "generate: load %q", dir) }()
	s := settings{source: network.Source{Path: dir}}
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	c, err := network.Open(s.source, network.Generation)
	if err != nil {
		return nil, network.Redirect(err, s.source, "Generator")
	}
	defer c.Close()
	precision, err := c.Quantization().Accept(tensor.Precision(s.precision))
	if err != nil {
		return nil, err
	}
	s.precision = model.Precision(precision)
	g := &Generator{}
	// Each of these takes one core for some tenths of a second.
	var reading errgroup.Group
	reading.Go(func() (err error) {
		g.vocabulary, err = loadVocabulary(c.TokenizerFolder)
		return err
	})
	e, err := engine.Get()
	if err := cmp.Or(reading.Wait(), err); err != nil {
		return nil, err
	}
	if g.decoder, err = loadDecoder(c, gate.Of(e), s.precision); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			g.closeNetworks()
		}
	}()
	if g.generation, err = c.Folder.Generation(g.decoder.Vocabulary); err != nil {
		return nil, err
	} else if len(g.generation.StopStrings) > 0 && g.vocabulary.tokenizer == nil {
		return nil, errors.New("the checkpoint has stop_strings, which need a tokenizer.json")
	}
	g.vocabulary.serve(g.decoder.Vocabulary, g.generation.EndTokens)
	if g.draft, err = s.loadDraft(gate.Of(e), g.vocabulary); err != nil {
		return nil, err
	}
	if err := g.schedule(e, &s); err != nil {
		return nil, err
	}
	return g, nil
}

// schedule makes the cache and the scheduler, once the networks have loaded.
func (g *Generator) schedule(e *engine.Engine, s *settings) (err error) {
	var draft scheduler.Network
	var draftKinds state.Kinds
	if g.draft != nil {
		draft, draftKinds = g.draft, g.draft.kinds
	}
	if g.cacheLimit, err = s.cacheLimit(e, g.decoder.kinds, draftKinds); err != nil {
		return err
	}
	g.longest = scheduler.Longest(g.decoder.kinds, g.cacheLimit, g.decoder.MaxTokens)
	g.scheduler = scheduler.New(g.decoder, draft, g.cacheLimit, gate.Of(e))
	return nil
}

func (g *Generator) closeNetworks() {
	g.decoder.close()
	if g.draft != nil {
		g.draft.close()
	}
}

func (g *Generator) valid() bool { return g != nil && g.scheduler != nil }

// ContextLength returns the most tokens in a prompt and its answer together. That is the model's
// own limit, or less if the cache is smaller.
func (g *Generator) ContextLength() int {
	if !g.valid() {
		return 0
	}
	return g.longest
}

// prompt checks a request, and returns its tokens in a slice of their own. They leave room for `more` in the context.
func (g *Generator) prompt(ctx context.Context, r Request, more int) (tokens []int, turn chat.Turn, err error) {
	if !g.valid() {
		return nil, turn, errors.WithStack(errNoGenerator)
	} else if ctx == nil {
		return nil, turn, errors.New("the context is nil; use context.Background()")
	} else if err := r.check(); err != nil {
		return nil, turn, err
	}
	tokens, turn, err = g.vocabulary.prompt(ctx, r, g.ContextLength()-more)
	if errors.Is(err, ErrTooLong) && g.ContextLength() < g.decoder.MaxTokens {
		return nil, turn, faultf(ErrTooLong, "%v; the model takes %d, but the cache holds fewer, so give WithCacheSize more than %d bytes",
			err, g.decoder.MaxTokens, g.cacheLimit)
	} else if err != nil {
		return nil, turn, err
	}
	return tokens, turn, errors.WithStack(ctx.Err())
}

func (g *Generator) submit(ctx context.Context, r scheduler.Request) (*scheduler.Job, error) {
	if r.Prompt > g.decoder.PlainPrompt { // Its state serves only prompts of the same length.
		r.Input = fmt.Append(nil, r.Prompt)
	}
	job, err := g.scheduler.Submit(ctx, r)
	if errors.Is(err, scheduler.ErrClosed) {
		err = errors.WithStack(model.ErrClosed)
	}
	return job, err
}

// LogProbs returns the natural logarithm of the probability of each token after the first, given those before it.
func (g *Generator) LogProbs(ctx context.Context, tokens []int) (_ []float32, err error) {
	defer func() { err = errors.WithMessage(err, "generate") }()
	if tokens, _, err = g.prompt(ctx, Request{Tokens: tokens}, 0); err != nil {
		return nil, err
	}
	scores := make([]float32, 0, len(tokens)-1)
	if len(tokens) == 1 {
		return scores, nil
	}
	// The text is a run of guesses that all come true, so a step gives the logits of as many as it has room for.
	score := func(logits []float32) (int, bool, error) {
		token := tokens[len(scores)+1]
		scores = append(scores, search.LogProb(logits, token))
		return token, len(scores) < len(tokens)-1, nil
	}
	rest := func(int) []int { return tokens[len(scores)+1 : len(tokens)-1] }
	job, err := g.submit(ctx, scheduler.Request{Tokens: []int{tokens[0]}, Prompt: len(tokens), Guesses: rest(0), Next: scheduler.OneText(score, rest)})
	if err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, errors.WithStack(ctx.Err())
	case <-job.Done:
	}
	if job.Err != nil {
		return nil, job.Err
	}
	return scores, nil
}

// Stats is a snapshot of a generator.
type Stats struct {
	// Running requests take part in each step. Waiting ones have yet to join, or have no room in the cache.
	Running, Waiting int64
	// Steps and Tokens count what the network has computed. CachedTokens counts those of prompts that it did not have to.
	Steps, Tokens, CachedTokens int64
	// Guessed counts the guesses among Tokens, and Kept those that were right, each of which saved a step.
	Guessed, Kept int64
	// CacheBytes is what the cache has now, of CacheLimit. Running requests hold CacheBytesInUse
	// of that; the rest keeps earlier texts until this or any other call needs the room.
	CacheBytes, CacheBytesInUse, CacheLimit int64
}

// Stats returns the figures now. It works after Close too.
func (g *Generator) Stats() Stats {
	if !g.valid() {
		return Stats{}
	}
	s, kept := g.scheduler.Stats(), g.kept.Load() // Kept is read first, so that it never exceeds Guessed.
	return Stats{
		Running: s.Running, Waiting: s.Waiting, Steps: s.Steps, Tokens: s.Tokens, CachedTokens: s.CachedTokens,
		Guessed: g.guessed.Load(), Kept: kept,
		CacheBytes: s.Bytes, CacheBytesInUse: s.BytesInUse, CacheLimit: g.cacheLimit,
	}
}

// Close refuses new requests with [model.ErrClosed], waits for the others to be computed, and frees the
// model and the cache. To end those sooner, cancel their contexts. Closing again does nothing.
func (g *Generator) Close() error {
	if !g.valid() {
		return errors.WithMessage(errNoGenerator, "generate")
	}
	g.closing.Do(func() {
		g.scheduler.Close()
		g.closeNetworks()
	})
	return nil
}
