package pipeline

import (
	"cmp"
	"context"
	"image"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/network"
)

// usualImageTokens is for a network that makes no fixed number of tokens of an image.
const usualImageTokens = batchTokens / 2

// viewer runs images, with its preprocessor.
type viewer struct {
	*runner
	preprocessor *preprocessor
	tokens       int // what an image counts for in a batch
}

func newViewer(c *network.Checkpoint, s *settings) (v viewer, err error) {
	v.tokens = cmp.Or(c.ImageTokens(), usualImageTokens)
	if v.preprocessor, err = readPreprocessor(c.Folder, cmp.Or(c.Config, &checkpoint.Config{}).ModelType); err != nil {
		return v, err
	}
	trial, err := v.preprocessor.apply(image.NewRGBA(image.Rect(0, 0, 1, 1)))
	if err == nil {
		v.runner, err = newRunner(c, s, trial)
	}
	return v, err
}

// view runs some images through a viewer, and returns what finish makes of each one's row.
func view[T any](ctx context.Context, v *viewer, images []image.Image, finish func([]float32) T) ([]T, error) {
	results := make([]T, len(images))
	err := v.each(ctx, len(images), func(i int, add func(input, int) error) error {
		in, err := v.preprocessor.apply(images[i])
		if err != nil {
			return errors.WithMessagef(err, "image %d", i)
		}
		return add(input{Input: in, done: func(row []float32) { results[i] = finish(row) }}, v.tokens)
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}
