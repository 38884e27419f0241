package pipeline

import (
	"context"
	"image"
	"slices"

	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/network"
)

// ImageEmbedder turns images into vectors: those of transformers' get_image_features, or else the model's pooled
// output. For CLIP and SigLIP, [LoadEmbedder] on the same folder gives texts vectors in the same space.
type ImageEmbedder struct {
	viewer     viewer
	dimensions int
}

// LoadImageEmbedder reads a checkpoint that has an image encoder. Close the embedder when done.
func LoadImageEmbedder(dir string, options ...Option) (*ImageEmbedder, error) {
	task := network.Task{Graph: family.Image, Head: family.Bare, Modules: true}
	return load(dir, options, task, func(c *network.Checkpoint, s *settings) (_ *ImageEmbedder, err error) {
		e := &ImageEmbedder{}
		if e.viewer, err = newViewer(c, s); err != nil {
			return nil, err
		}
		if e.dimensions, err = chooseDimensions(c, s, e.viewer.runner); err != nil {
			return nil, err
		}
		return e, nil
	})
}

// Dimensions returns the length of a vector.
func (e *ImageEmbedder) Dimensions() int { return orZero(e).dimensions }

// Embed returns a vector for each image. As in Python, its length is not 1, so compare vectors by their cosine.
// It prepares the images as the checkpoint says. [vision.Open] reads a file as Python would.
func (e *ImageEmbedder) Embed(ctx context.Context, images []image.Image) ([][]float32, error) {
	e = orZero(e)
	return view(ctx, &e.viewer, images, func(vector []float32) []float32 { return slices.Clone(vector[:e.dimensions]) })
}

// Stats returns the figures now. It works after Close too.
func (e *ImageEmbedder) Stats() Stats { return orZero(e).viewer.stats() }

// Close refuses new calls, waits for those in flight, and frees the model. Closing again does nothing.
func (e *ImageEmbedder) Close() error { return orZero(e).viewer.close() }
