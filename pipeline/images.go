package pipeline

import (
	"context"
	"image"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/network"
)

// imageTokens is what an image counts for in a batch.
const imageTokens = batchTokens / 2

// ImageClassifier labels images, as transformers' pipeline("image-classification") does.
type ImageClassifier struct {
	runner       *runner
	preprocessor *preprocessor
	classes      classes
}

// LoadImageClassifier reads a checkpoint for image classification. Close the classifier when done.
func LoadImageClassifier(dir string, options ...Option) (*ImageClassifier, error) {
	task := network.Task{Graph: family.Image, Head: family.ImageClassification}
	return load(dir, options, task, func(c *network.Checkpoint, s *settings) (*ImageClassifier, error) {
		p, err := readPreprocessor(c.Folder, c.Config.ModelType)
		if err != nil {
			return nil, err
		}
		trial, err := p.apply(image.NewRGBA(image.Rect(0, 0, 1, 1)))
		if err != nil {
			return nil, err
		}
		r, err := newRunner(c, s, trial)
		if err != nil {
			return nil, err
		}
		return &ImageClassifier{r, p, classesOf(c, r)}, nil
	})
}

// Classify returns all the labels for each image, the best first. It prepares the images as the
// checkpoint says. [vision.Open] reads a file as Python would.
func (c *ImageClassifier) Classify(ctx context.Context, images []image.Image) ([][]Label, error) {
	c = orZero(c)
	labels := make([][]Label, len(images))
	err := c.runner.each(ctx, len(images), func(i int, add func(input, int) error) error {
		in, err := c.preprocessor.apply(images[i])
		if err != nil {
			return errors.WithMessagef(err, "image %d", i)
		}
		return add(input{Input: in, done: func(logits []float32) { labels[i] = c.classes.labels(logits) }}, imageTokens)
	})
	if err != nil {
		return nil, err
	}
	return labels, nil
}

// Stats returns the figures now. It works after Close too.
func (c *ImageClassifier) Stats() Stats { return orZero(c).runner.stats() }

// Close refuses new calls, waits for those in flight, and frees the model. Closing again does nothing.
func (c *ImageClassifier) Close() error { return orZero(c).runner.close() }
