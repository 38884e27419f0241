package generate

import (
	"context"
	"iter"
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
	prompt, err := g.prompt(ctx, r)
	if err != nil {
		return Result{}, err
	}
	w := &writer{room: g.ContextLength() - len(prompt), result: Result{Reason: ReasonLength, PromptTokens: len(prompt)}}
	if w.room == 0 {
		if read != nil {
			read(Chunk{Result: &w.result})
		}
		return w.result, nil
	} else if r.MaxTokens > 0 {
		w.room = min(w.room, r.MaxTokens)
	}
	continued := prompt
	if len(r.Messages) > 0 { // An answer in a chat is a text of its own.
		continued = nil
	}
	w.sampler, w.text = search.New(r.sampling(), prompt), g.vocabulary.newText(continued, r.Stop)
	w.ends = func(token int) bool { return !r.IgnoreEnd && g.vocabulary.ends(token) }
	if read != nil {
		w.written = make(chan struct{}, 1)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	job, err := g.submit(ctx, scheduler.Request{Tokens: prompt, First: len(prompt) - 1, Next: w.next})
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
	w.result.Text, w.result.CachedTokens = w.whole.String(), job.Cached
	if w.last.Result = &w.result; read != nil {
		read(w.last)
	}
	return w.result, nil
}

// writer turns one request's logits into its answer, between the scheduler's steps.
type writer struct {
	sampler *search.Sampler
	text    *text
	ends    func(token int) bool
	room    int

	// The caller may read these once the job is done.
	whole  strings.Builder
	result Result
	last   Chunk

	written chan struct{} // nil if nobody reads chunks
	mu      sync.Mutex
	unread  []Chunk
}

func (w *writer) next(logits []float32) (token int, more bool, err error) {
	if token, err = w.sampler.Next(logits); err != nil {
		return 0, false, err
	}
	w.result.Tokens = append(w.result.Tokens, token)
	c, stopped := Chunk{Tokens: []int{token}}, false
	if w.ends(token) {
		w.result.Reason = ReasonEnd
	} else if c.Text, stopped, err = w.text.add(token); err != nil {
		return 0, false, err
	} else if stopped {
		w.result.Reason = ReasonStop
	}
	if more = w.result.Reason == ReasonLength && len(w.result.Tokens) < w.room; !more {
		if !stopped {
			c.Text += w.text.flush()
		}
		w.last = c
	} else if w.written != nil {
		w.put(c)
	}
	w.whole.WriteString(c.Text)
	return token, more, nil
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
