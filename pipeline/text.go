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
	if err := whileStarting(func() error { return r.readTokenizer(c) }); err != nil {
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

// whileStarting reads a tokenizer while the engine starts. Each takes one core for some tenths of a second.
func whileStarting(read func() error) error {
	var reading errgroup.Group
	reading.Go(read)
	_, err := engine.Get()
	return cmp.Or(reading.Wait(), err)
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

// texts is plain, unless the checkpoint has a chat template, which is told the task.
func (r *reader) texts(ctx context.Context, task, prompt string, texts []string) job {
	if r.messenger != nil {
		return r.messenger.texts(ctx, task, prompt, texts)
	}
	return r.plain(ctx, prompt, texts)
}

// read runs some texts through a reader, and returns what finish makes of each one's row.
func read[T any](ctx context.Context, r *reader, all job, finish func([]float32) T) ([]T, error) {
	results, account := make([]T, all.count), network.AccountOf(ctx)
	err := r.eachText(ctx, all.count, func(i int, add func(input, int) error, cut func(int) error) error {
		e, err := all.encode(i)
		switch {
		case err != nil:
			return errors.WithMessagef(err, "text %d", i)
		case len(e.IDs) == 0:
			return errors.WithStack(network.BadInput{Err: errors.Errorf("text %d has no tokens, and this tokenizer adds none; leave it out", i)})
		case e.Truncated:
			if err := cut(i); err != nil {
				return err
			}
		}
		in := input{Input: r.input(e), done: func(row []float32) { results[i] = finish(row) }}
		in.Prompt = all.prompt
		account.Tokens.Add(int64(len(e.IDs)))
		return add(in, len(in.IDs))
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// eachText is each, for texts that may be too long. prepare passes the index of such a text to cut, which may refuse it.
func (r *reader) eachText(ctx context.Context, count int, prepare func(i int, add func(input, int) error, cut func(int) error) error) error {
	var mu sync.Mutex
	var long []int
	truncates := *cmp.Or(network.AccountOf(ctx).Truncate, new(!r.refusesLong))
	cut := func(i int) error {
		if !truncates {
			return errors.Wrapf(ErrTooLong, "text %d has more than %d tokens", i, r.limit)
		}
		mu.Lock()
		defer mu.Unlock()
		long = append(long, i)
		return nil
	}
	if err := r.each(ctx, count, func(i int, add func(input, int) error) error { return prepare(i, add, cut) }); err != nil {
		return err
	}
	slices.Sort(long)
	for _, i := range slices.Compact(long) {
		r.truncated.Inc()
		if r.onTruncation != nil {
			r.onTruncation(ctx, i)
		}
	}
	return nil
}
