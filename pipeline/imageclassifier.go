package pipeline

import (
	"context"
	"image"

	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/network"
)

// ImageClassifier labels images, as transformers' pipeline("image-classification") does.
type ImageClassifier struct {
	viewer  viewer
	classes classes
}

// LoadImageClassifier reads a checkpoint for image classification. Close the classifier when done.
func LoadImageClassifier(dir string, options ...Option) (*ImageClassifier, error) {
	task := network.Task{Graph: family.Image, Head: family.ImageClassification}
	return load(dir, options, task, func(c *network.Checkpoint, s *settings) (*ImageClassifier, error) {
		v, err := newViewer(c, s)
		if err != nil {
			return nil, err
		}
		return &ImageClassifier{v, classesOf(c, v.runner)}, nil
	})
}

// Classify returns all the labels for each image, the best first. It prepares the images as the
// checkpoint says. [vision.Open] reads a file as Python would.
func (c *ImageClassifier) Classify(ctx context.Context, images []image.Image) ([][]Label, error) {
	c = orZero(c)
	return view(ctx, &c.viewer, images, c.classes.labels)
}

// Stats returns the figures now. It works after Close too.
func (c *ImageClassifier) Stats() Stats { return orZero(c).viewer.stats() }

// Close refuses new calls, waits for those in flight, and frees the model. Closing again does nothing.
func (c *ImageClassifier) Close() error { return orZero(c).viewer.close() }
