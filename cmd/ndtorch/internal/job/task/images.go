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
	runOnImages(t, c.Classify, best)
	return err
}

func (t *Task) loadImageEmbedder(dir string, opts Options) error {
	e, err := pipeline.LoadImageEmbedder(dir, opts.forPipeline()...)
	t.Closer = e
	runOnImages(t, e.Embed, func(vectors [][]float32, err error) ([]sink.Column, error) {
		return []sink.Column{floats("embedding", []int{len(vectors), e.Dimensions()}, vectors...)}, err
	})
	return err
}

// runOnImages has the task read a folder of images.
func runOnImages[R any](t *Task, run func(context.Context, []image.Image) ([]R, error), columns func([]R, error) ([]sink.Column, error)) {
	t.Open, t.MostRows = source.OpenImageFiles, 16
	t.run = func(ctx context.Context, in Rows) ([]sink.Column, error) {
		var results []R
		for paths := in.Texts[0]; len(paths) > 0; paths = in.Texts[0][len(results):] {
			images, err := openSome(paths)
			if err != nil {
				return nil, err
			}
			some, err := run(ctx, images)
			if err != nil {
				return nil, err
			}
			results = append(results, some...)
		}
		return columns(results, nil)
	}
}

// openSome decodes the first few of some files. Small images fill a batch, and a large photo goes alone.
func openSome(paths []string) (images []image.Image, _ error) {
	const enoughPixels = 1 << 23
	for pixels := 0; len(images) < len(paths) && pixels < enoughPixels; {
		img, err := vision.Open(paths[len(images)])
		if errors.As(err, new(native.NoLibraries)) {
			return nil, rows.Fatal(err)
		} else if err != nil {
			return nil, err
		}
		images, pixels = append(images, img), pixels+img.Bounds().Dx()*img.Bounds().Dy()
	}
	return images, nil
}
