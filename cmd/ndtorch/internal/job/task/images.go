package task

import (
	"context"
	"image"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/vision"
)

func (t *Task) loadImageClassifier(dir string, opts Options) error {
	c, err := pipeline.LoadImageClassifier(dir, opts.forPipeline()...)
	t.Closer = c
	t.runOnImages(func(ctx context.Context, images []image.Image) ([]sink.Column, error) {
		return best(c.Classify(ctx, images))
	})
	return err
}

func (t *Task) loadImageEmbedder(dir string, opts Options) error {
	e, err := pipeline.LoadImageEmbedder(dir, opts.forPipeline()...)
	t.Closer = e
	t.runOnImages(func(ctx context.Context, images []image.Image) ([]sink.Column, error) {
		vectors, err := e.Embed(ctx, images)
		return []sink.Column{floats("embedding", []int{len(vectors), e.Dimensions()}, vectors...)}, err
	})
	return err
}

// runOnImages has the task read a folder of images.
func (t *Task) runOnImages(run func(context.Context, []image.Image) ([]sink.Column, error)) {
	t.Open, t.MostRows = source.OpenImageFiles, 2 // A decoded photo is large.
	t.run = func(ctx context.Context, in Rows) (_ []sink.Column, err error) {
		images := make([]image.Image, len(in.Numbers))
		for i, path := range in.Texts[0] {
			images[i], err = vision.Open(path)
			if errors.As(err, new(native.NoLibraries)) {
				return nil, rows.Fatal(err)
			} else if err != nil {
				return nil, err
			}
		}
		return run(ctx, images)
	}
}
