package generate

import (
	"cmp"
	"context"
	"sync"

	"github.com/pkg/errors"
	"go.uber.org/atomic"
	"golang.org/x/sync/errgroup"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/decode/search"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
)

var errNoGenerator = errors.New("nil or zero-value Generator; get one from Load")

// Generator is a loaded language model, or an encoder-decoder such as T5. It is safe to share.
type Generator struct {
	vocabulary *vocabulary
	generation *checkpoint.Generation
	decoder    *network.Decoder
	draft      *draft // nil without one
	decoding   *network.Decoding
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
	if g.decoder, err = c.LoadDecoder(gate.Of(e), precision); err != nil {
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
	} else if err := g.checkStart(); err != nil {
		return nil, err
	}
	g.generation.EndTokens = g.vocabulary.withEndOfTurn(c.Config, g.generation.EndTokens)
	g.vocabulary.sources = g.decoder.SourceVocabulary
	g.vocabulary.serve(g.decoder.Vocabulary, g.generation.EndTokens)
	if g.draft, err = s.loadDraft(gate.Of(e), g.vocabulary); err != nil {
		return nil, err
	}
	var draft scheduler.Network
	if g.draft != nil {
		draft = g.draft
	}
	if g.decoding, err = network.NewDecoding(g.decoder, draft, s.cacheBytes); err != nil {
		return nil, err
	}
	return g, nil
}

func (g *Generator) closeNetworks() {
	g.decoder.Close()
	if g.draft != nil {
		g.draft.Close()
	}
}

func (g *Generator) valid() bool { return g != nil && g.decoding != nil }

// ContextLength returns the most tokens in a prompt and its answer together. That is the model's
// own limit, or less if the cache is smaller. For an encoder-decoder it is the most in the prompt alone.
func (g *Generator) ContextLength() int {
	if !g.valid() {
		return 0
	}
	return cmp.Or(g.decoding.LongestSource, g.decoding.Longest)
}

// LogProbs returns the natural logarithm of the probability of each token after the first, given those before it.
func (g *Generator) LogProbs(ctx context.Context, tokens []int) (_ []float32, err error) {
	defer func() { err = errors.WithMessage(err, "generate") }()
	p, err := g.prompt(ctx, Request{Tokens: tokens}, 0)
	if err != nil {
		return nil, err
	} else if p.source != nil {
		return nil, faultf(ErrInvalidRequest, "an encoder-decoder gives no probability to a text without a source; set Request.LogProbs to score its answers")
	}
	tokens = p.tokens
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
	job, err := g.decoding.Submit(ctx, scheduler.Request{Tokens: []int{tokens[0]}, Prompt: len(tokens), Guesses: rest(0), Next: scheduler.OneText(score, rest)})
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
	s, kept := g.decoding.Stats(), g.kept.Load() // Kept is read first, so that it never exceeds Guessed.
	return Stats{
		Running: s.Running, Waiting: s.Waiting, Steps: s.Steps, Tokens: s.Tokens, CachedTokens: s.CachedTokens,
		Guessed: g.guessed.Load(), Kept: kept,
		CacheBytes: s.Bytes, CacheBytesInUse: s.BytesInUse, CacheLimit: g.decoding.CacheLimit,
	}
}

// Close refuses new requests with [model.ErrClosed], waits for the others to be computed, and frees the
// model and the cache. To end those sooner, cancel their contexts. Closing again does nothing.
func (g *Generator) Close() error {
	if !g.valid() {
		return errors.WithMessage(errNoGenerator, "generate")
	}
	g.closing.Do(func() {
		g.decoding.Close()
		g.closeNetworks()
	})
	return nil
}
