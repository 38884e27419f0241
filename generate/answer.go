package generate

import (
	"context"
	"iter"
	"sync"

	"github.com/pkg/errors"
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
	w, err := g.newWriter(ctx, r)
	if err != nil {
		return Result{}, err
	}
	if read != nil {
		w.stream.written = make(chan struct{}, 1)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	job, err := g.decoding.Submit(ctx, w.request(r.CacheKey))
	if err != nil {
		return Result{}, err
	}
	for done := false; !done; {
		select {
		case <-ctx.Done():
		case <-w.stream.written:
		case <-job.Done:
			done = true
		}
		for _, c := range w.stream.take() {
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
	w.result.CachedTokens = job.Cached
	w.reply.fill(&w.result)
	w.last.Result = &w.result
	if read != nil {
		read(w.last)
	}
	return w.result, nil
}

// A mailbox takes chunks from a writer to a reader, however slow that is.
type mailbox struct {
	written chan struct{} // nil if nobody reads
	mu      sync.Mutex
	unread  []Chunk
}

func (m *mailbox) put(c Chunk) {
	if m.written == nil {
		return
	}
	m.mu.Lock()
	m.unread = append(m.unread, c)
	m.mu.Unlock()
	select {
	case m.written <- struct{}{}:
	default:
	}
}

func (m *mailbox) take() (chunks []Chunk) {
	m.mu.Lock()
	defer m.mu.Unlock()
	chunks, m.unread = m.unread, nil
	return chunks
}
