package pipeline

import (
	"context"
	"image"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/family"
)

// imageTokens is what an image counts for in a batch.
const imageTokens = batchTokens / 2

// ImageClassifier labels images, as transformers' pipeline("image-classification") does.
type ImageClassifier struct {
	loaded
	preprocessor *preprocessor
}

// LoadImageClassifier reads a checkpoint for image classification. Close the classifier when done.
func LoadImageClassifier(dir string, options ...Option) (*ImageClassifier, error) {
	return load(dir, options, func(s *settings, n *network) (*ImageClassifier, error) {
		if s.maxTokens != nil || s.refusesLong || s.onTruncation != nil {
			return nil, errors.New("the options for tokens and truncation do not apply to images")
		}
		folder := folderAt(dir)
		if err := n.readConfig(folder, family.ImageClassification); err != nil {
			return nil, err
		}
		p, err := readPreprocessor(folder, n.config.ModelType)
		if err != nil {
			return nil, err
		}
		trial, err := p.apply(image.NewRGBA(image.Rect(0, 0, 1, 1)))
		if err == nil {
			_, err = n.open(folder, trial)
		}
		return &ImageClassifier{loaded{n}, p}, err
	})
}

// Classify returns all the labels for each image, the best first. It prepares the images as the
// checkpoint says. [vision.Open] reads a file as Python would.
func (c *ImageClassifier) Classify(ctx context.Context, images []image.Image) ([][]Label, error) {
	if c.network == nil {
		return nil, errors.WithStack(errNoPipeline)
	}
	labels := make([][]Label, len(images))
	err := c.network.each(ctx, len(images), func(i int, add func(input, int) error) error {
		in, err := c.preprocessor.apply(images[i])
		if err != nil {
			return errors.WithMessagef(err, "image %d", i)
		}
		in.done = func(out result) { labels[i] = c.network.labels(out.values) }
		return add(in, imageTokens)
	})
	if err != nil {
		return nil, errors.WithMessage(err, "pipeline")
	}
	return labels, nil
}
