package pipeline

import (
	"cmp"
	"context"
	"image"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/network"
)

// numbersPerToken is for a network that makes no fixed number of tokens of an image. One of 224 by 224 pixels is half a batch.
const numbersPerToken = 3 * 14 * 14

// viewer runs images, with what prepares them.
type viewer struct {
	*runner
	preparation *preparation
	tokens      int // what an image counts for in a batch, or 0 if its size decides
}

func newViewer(c *network.Checkpoint, s *settings) (v viewer, err error) {
	v.tokens = c.ImageTokens()
	if v.preparation, err = readPreparation(c); err != nil {
		return v, err
	}
	trial, err := v.preparation.apply(image.NewRGBA(image.Rect(0, 0, 1, 1)))
	if err != nil {
		return v, err
	}
	if v.runner, err = newRunner(c, s, trial); err == nil {
		v.packer.SlowToPrepare = true // Shrinking a photo can take longer than the network does.
	}
	return v, err
}

// prepare works in a worker's place at the gate, for a call that the packer has admitted.
func (v *viewer) prepare(ctx context.Context, img image.Image) (network.Input, error) {
	grant, err := v.gate.Acquire(gate.Admitted(ctx), &v.reading, true)
	if err != nil {
		return network.Input{}, err
	}
	defer v.gate.Release(grant)
	return v.preparation.apply(img)
}

// view runs some images through a viewer, and returns what finish makes of each one's row.
func view[T any](ctx context.Context, v *viewer, images []image.Image, finish func([]float32) T) ([]T, error) {
	results := make([]T, len(images))
	err := v.each(ctx, len(images), func(i int, add func(input, int) error) error {
		in, err := v.prepare(ctx, images[i])
		if err != nil {
			return errors.WithMessagef(err, "image %d", i)
		}
		return add(input{Input: in, done: func(row []float32) { results[i] = finish(row) }}, cmp.Or(v.tokens, len(in.Pixels)/numbersPerToken))
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}
