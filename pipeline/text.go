package pipeline

import (
	"context"
	"path/filepath"
	"slices"
	"sync"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/family"
)

// reader is a network for texts, with its tokenizer.
type reader struct {
	*network
	textSettings
	tokenizer *tokenize.Tokenizer
	limit     int // on a text's tokens
	shape     result
}

// openReader loads the text model in a folder. The module is sentence-transformers' account of it, if any.
func openReader(n *network, s *settings, head family.Head, module transformerModule) (*reader, error) {
	folder := folderAt(filepath.Join(n.dir, module.path))
	if err := n.readConfig(folder, head); err != nil {
		return nil, err
	}
	r := &reader{network: n, textSettings: s.textSettings}
	if err := r.readTokenizer(folder, module); err != nil {
		return nil, err
	}
	trial, err := r.encode(context.Background(), "", "Some words.")
	if err == nil {
		r.shape, err = n.open(folder, r.input(trial, nil))
	}
	return r, err
}

// read runs count texts through a reader, and returns what finish makes of each result.
func read[T any](ctx context.Context, r *reader, count int, encode func(i int) (tokenize.Encoding, error), finish func(result) T) ([]T, error) {
	if r == nil {
		return nil, errors.WithStack(errNoPipeline)
	}
	results := make([]T, count)
	var mu sync.Mutex
	var cut []int
	err := r.each(ctx, count, func(i int, add func(input, int) error) error {
		e, err := encode(i)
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
		return add(r.input(e, func(out result) { results[i] = finish(out) }), len(e.IDs))
	})
	if err != nil {
		return nil, errors.WithMessage(err, "pipeline")
	}
	r.truncated.Add(int64(len(cut)))
	if slices.Sort(cut); r.onTruncation != nil {
		for _, i := range cut {
			r.onTruncation(ctx, i)
		}
	}
	return results, nil
}
