package generate

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/decode/search"
)

// Generate returns the whole answer to a request. When ctx ends, it returns at once.
func (g *Generator) Generate(ctx context.Context, r Request) (Result, error) {
	result, err := g.answer(ctx, r, nil)
	return result, errors.WithMessage(err, "generate")
}

// Stream makes a request each time that it is ranged over, and gives the answer as it is written.
// An error comes last. Leaving the loop ends the request. The answer is computed at its own pace, so a
// slow reader holds up nobody.
func (g *Generator) Stream(ctx context.Context, r Request) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		_, err := g.answer(ctx, r, func(c Chunk) bool { return yield(c, nil) })
		if err != nil {
			yield(Chunk{}, errors.WithMessage(err, "generate"))
		}
	}
}

// answer gives each chunk to read, unless that is nil, until it returns false.
func (g *Generator) answer(ctx context.Context, r Request, read func(Chunk) bool) (Result, error) {
	prompt, err := g.prompt(ctx, r, 1)
	if err != nil {
		return Result{}, err
	}
	rules, err := g.rules(r, prompt)
	if err != nil {
		return Result{}, err
	}
	w := &writer{rules: rules, tokens: slices.Clone(prompt), result: Result{PromptTokens: len(prompt)}}
	continued := prompt
	if len(r.Messages) > 0 { // An answer in a chat is a text of its own.
		continued = nil
	}
	w.sampler, w.text = search.New(r.sampling()), g.vocabulary.newText(continued, rules.StopStrings)
	w.ending = func(token int) Reason { return g.ending(r, token) }
	if read != nil {
		w.written = make(chan struct{}, 1)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	job, err := g.submit(ctx, scheduler.Request{Tokens: prompt, Prompt: len(prompt), CacheKey: r.CacheKey, Next: scheduler.OneText(w.next, nil)})
	if err != nil {
		return Result{}, err
	}
	for done := false; !done; {
		select {
		case <-ctx.Done():
		case <-w.written:
		case <-job.Done:
			done = true
		}
		for _, c := range w.take() {
			if ctx.Err() == nil && !read(c) {
				return Result{}, nil
			}
		}
		if err := ctx.Err(); err != nil {
			return Result{}, errors.WithStack(err)
		}
	}
	if job.Err != nil {
		return Result{}, job.Err
	}
	w.result.Text, w.result.Tokens, w.result.CachedTokens = w.whole.String(), slices.Clone(w.tokens[len(prompt):]), job.Cached
	w.last.Result = &w.result
	if read != nil {
		read(w.last)
	}
	return w.result, nil
}

// writer turns one request's logits into its answer, beside the scheduler's steps.
type writer struct {
	rules   *search.Rules
	sampler *search.Sampler
	text    *text
	ending  func(token int) Reason

	// The caller may read these once the job is done.
	tokens []int // with those of the prompt
	whole  strings.Builder
	result Result
	last   Chunk

	written chan struct{} // nil if nobody reads chunks
	mu      sync.Mutex
	unread  []Chunk
}

func (w *writer) next(logits []float32) (token int, more bool, err error) {
	w.rules.Apply(logits, w.tokens)
	if token, err = w.sampler.Next(logits); err != nil {
		return 0, false, err
	}
	w.tokens = append(w.tokens, token)
	c := Chunk{Tokens: []int{token}}
	if c.Text, w.result.Reason, err = w.spell(token); err != nil {
		return 0, false, err
	}
	w.whole.WriteString(c.Text)
	more = w.result.Reason == ""
	if !more {
		w.last = c
	} else if w.written != nil {
		w.put(c)
	}
	return token, more, nil
}

// spell returns the text that the newest token makes certain, and why the answer ends there, if it does.
func (w *writer) spell(token int) (piece string, reason Reason, err error) {
	reason = w.ending(token)
	if reason == "" {
		var stopped bool
		if piece, stopped, err = w.text.add(token); stopped || err != nil {
			return piece, ReasonStop, err
		}
	}
	if reason == "" && len(w.tokens) == w.rules.Longest || w.rules.ForcesEnd(len(w.tokens)) {
		reason = ReasonLength
	}
	if reason != "" {
		piece += w.text.flush()
	}
	return piece, reason, nil
}

func (w *writer) put(c Chunk) {
	w.mu.Lock()
	w.unread = append(w.unread, c)
	w.mu.Unlock()
	select {
	case w.written <- struct{}{}:
	default:
	}
}

func (w *writer) take() (chunks []Chunk) {
	w.mu.Lock()
	defer w.mu.Unlock()
	chunks, w.unread = w.unread, nil
	return chunks
}
