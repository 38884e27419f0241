package pipeline

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/network"
)

// reader runs texts, with its tokenizer.
type reader struct {
	*runner
	textSettings
	tokenizer *tokenize.Tokenizer
	limit     int // on a text's tokens
	// messenger is nil unless the texts go through a chat template.
	messenger *messenger
	padding   *padding // nil unless the model needs it
}

func newReader(c *network.Checkpoint, s *settings) (r reader, err error) {
	r.textSettings = s.textSettings
	// Each of these takes one core for some tenths of a second.
	var reading errgroup.Group
	reading.Go(func() error { return r.readTokenizer(c) })
	_, err = engine.Get()
	if err := cmp.Or(reading.Wait(), err); err != nil {
		return r, err
	}
	if r.messenger, err = openMessenger(c, r.tokenizer, r.limit); err != nil {
		return r, err
	}
	trial, err := r.encode(context.Background(), "", "Some words.")
	if err == nil {
		r.runner, err = newRunner(c, s, r.input(trial))
	}
	return r, err
}

// job is the texts of one call.
type job struct {
	count  int
	encode func(i int) (tokenize.Encoding, error)
	prompt int // the tokens at the start of each that a vector leaves out
}

// plain returns the job of some texts, each after a prompt.
func (r *reader) plain(ctx context.Context, prompt string, texts []string) job {
	return job{count: len(texts), encode: func(i int) (tokenize.Encoding, error) { return r.encode(ctx, prompt, texts[i]) }}
}

// read runs some texts through a reader, and returns what finish makes of each one's row.
func read[T any](ctx context.Context, r *reader, all job, finish func([]float32) T) ([]T, error) {
	results := make([]T, all.count)
	var mu sync.Mutex
	var cut []int
	err := r.each(ctx, all.count, func(i int, add func(input, int) error) error {
		e, err := all.encode(i)
		switch {
		case err != nil:
			return errors.WithMessagef(err, "text %d", i)
		case len(e.IDs) == 0:
			return errors.Errorf("text %d has no tokens, and this tokenizer adds none; leave it out", i)
		case e.Truncated && r.refusesLong:
			return errors.Wrapf(ErrTooLong, "text %d has more than %d tokens", i, r.limit)
		case e.Truncated:
			mu.Lock()
			cut = append(cut, i)
			mu.Unlock()
		}
		in := input{Input: r.input(e), done: func(row []float32) { results[i] = finish(row) }}
		in.Prompt = all.prompt
		return add(in, len(in.IDs))
	})
	if err != nil {
		return nil, err
	}
	r.truncated.Add(int64(len(cut)))
	if slices.Sort(cut); r.onTruncation != nil {
		for _, i := range cut {
			r.onTruncation(ctx, i)
		}
	}
	return results, nil
}
