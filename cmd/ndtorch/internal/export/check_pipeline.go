package export

import (
	"context"
	"image"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/task"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/tokenizer"
	"github.com/ndtorch/ndtorch/vision"
)

// tokenized is a text, or a pair, with Python's tokens. Types is nil if the model takes none.
type tokenized struct {
	Texts []string
	IDs   []int `json:"input_ids"`
	Types []int `json:"token_type_ids"`
}

// picture is an image's file, with Python's result for it: a vector, the labels' scores from the best down, or objects end to end.
type picture struct {
	Path   string
	Result []float32
}

// objectNumbers are an object's score, and its box as shares of the image.
const objectNumbers = 5

func (c *checker) checkTokens() error {
	if c.Tokens == nil {
		return nil
	}
	t, err := tokenizer.LoadAuto(c.network)
	if err != nil {
		return errors.WithMessage(err, "ndtorch cannot run the checkpoint's tokenizer")
	}
	for _, want := range c.Tokens {
		got, err := t.Encode(want.Texts[0])
		if len(want.Texts) > 1 {
			got, err = t.EncodePair(want.Texts[0], want.Texts[1])
		}
		if err != nil {
			return errors.WithMessage(err, "ndtorch cannot run the checkpoint's tokenizer")
		} else if !slices.Equal(got.IDs, want.IDs) || want.Types != nil && !slices.Equal(got.TypeIDs, want.Types) {
			return errors.Errorf("ndtorch does not tokenize as Python does: %q gives %v of the types %v, and there %v of %v",
				want.Texts, got.IDs, got.TypeIDs, want.IDs, want.Types)
		}
	}
	return nil
}

// checkPipeline describes the folder, and loads it as what it is for. Images then go the whole way, from their files.
func (c *checker) checkPipeline(ctx context.Context, r *Report) error {
	r.Batching = checkpoint.Alone
	if err := c.describe(r.Export); err != nil {
		return err
	}
	survey, err := network.Surveyed(network.Source{Path: c.top})
	if r.Uses = survey.Uses; err != nil || len(r.Uses) == 0 {
		return err
	}
	if r.Frames == nil {
		if err := c.chooseBatching(ctx, &r.Export); err != nil {
			return err
		}
	}
	if r.Images != nil {
		return c.checkPictures(ctx, r.Uses[0].Task)
	}
	t, err := task.Load(c.top, task.Name(r.Uses[0].Task), task.Options{})
	if err != nil {
		return err
	}
	return t.Close()
}

func (c *checker) checkPictures(ctx context.Context, task string) (err error) {
	images := make([]image.Image, len(c.Pictures))
	for i, p := range c.Pictures {
		if images[i], err = vision.Open(p.Path); err != nil {
			return err
		}
	}
	run := c.embed
	switch task {
	case "classify-images":
		run = c.classify
	case "detect":
		run = c.detect
	}
	results, err := run(ctx, images)
	if err != nil {
		return err
	}
	for i, p := range c.Pictures {
		difference := distance(p.Result, results[i])
		if task == "detect" && len(p.Result) == len(results[i]) {
			// Where only the best are kept, the last of them may be others. Python's are sorted.
			difference = distanceInAnyOrder(p.Result[:(len(p.Result)/objectNumbers+1)/2*objectNumbers], results[i], objectNumbers)
		}
		if difference = share(difference, largest(p.Result)); difference > tolerance || math.IsNaN(difference) {
			size := images[i].Bounds().Size()
			return errors.Errorf("the network runs as in Python, but ndtorch does not implement its image processor: "+
				"for an image of %d by %d pixels, the result differs by %.2g of its largest number", size.X, size.Y, difference)
		}
	}
	return nil
}

func (c *checker) embed(ctx context.Context, images []image.Image) ([][]float32, error) {
	e, err := pipeline.LoadImageEmbedder(c.top)
	if err != nil {
		return nil, err
	}
	defer e.Close()
	return e.Embed(ctx, images)
}

func (c *checker) classify(ctx context.Context, images []image.Image) ([][]float32, error) {
	p, err := pipeline.LoadImageClassifier(c.top)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	all, err := p.Classify(ctx, images)
	results := make([][]float32, len(all))
	for i, labels := range all {
		for _, label := range labels {
			results[i] = append(results[i], label.Score)
		}
	}
	return results, err
}

func (c *checker) detect(ctx context.Context, images []image.Image) ([][]float32, error) {
	d, err := pipeline.LoadDetector(c.top, pipeline.WithThreshold(0))
	if err != nil {
		return nil, err
	}
	defer d.Close()
	all, err := d.Detect(ctx, images)
	results := make([][]float32, len(all))
	for i, objects := range all {
		width, height := float32(images[i].Bounds().Dx()), float32(images[i].Bounds().Dy())
		for _, o := range objects {
			results[i] = append(results[i], o.Score, o.Box[0]/width, o.Box[1]/height, o.Box[2]/width, o.Box[3]/height)
		}
	}
	return results, err
}
