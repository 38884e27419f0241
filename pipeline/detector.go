package pipeline

import (
	"cmp"
	"context"
	"image"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/network"
)

// Object is something in an image.
type Object struct {
	Label string
	Score float32
	// Box is its left, top, right and bottom, in pixels from the image's top left corner. As in Python, it may reach past the edges.
	Box [4]float32
}

// Detector finds objects in images, as post_process_object_detection does in transformers' processor for the model.
type Detector struct {
	viewer    viewer
	rule      checkpoint.Detection
	labels    []string
	threshold float64
}

// WithThreshold has a [Detector] give the objects whose score is above a number from 0 to 1. The default is 0.5.
func WithThreshold(score float64) Option {
	return only([]string{"Detector"}, "WithThreshold", func(s *settings) { s.threshold = &score })
}

// boxNumbers end each of the network's rows: the middle, width and height of a box, as shares of the image.
const boxNumbers = 4

// LoadDetector reads a folder that `ndtorch export` made of a model for object detection. Close the detector when done.
func LoadDetector(dir string, options ...Option) (*Detector, error) {
	task := network.Task{Graph: family.Image, Head: family.ObjectDetection}
	return load(dir, options, task, func(c *network.Checkpoint, s *settings) (_ *Detector, err error) {
		d := &Detector{threshold: *cmp.Or(s.threshold, new(0.5))}
		if !(d.threshold >= 0 && d.threshold <= 1) {
			return nil, errors.Errorf("WithThreshold(%v): a score is from 0 to 1", d.threshold)
		} else if c.Export == nil || c.Export.Objects == nil {
			return nil, errors.Errorf("the folder has no %s that says how to find objects; make it from the checkpoint with ndtorch export", checkpoint.ExportFile)
		}
		if d.viewer, err = newViewer(c, s); err != nil {
			return nil, err
		}
		d.rule = *c.Export.Objects
		classes := d.viewer.encoder.Width - boxNumbers
		if !d.rule.Sigmoid {
			classes--
		}
		if classes < 1 {
			_ = d.Close()
			return nil, errors.New("the model gives no logit for any class; export the checkpoint again")
		}
		d.labels = c.Config.Labels(classes)
		for class := range d.labels { // Some models have a spare class, which the config does not name.
			d.labels[class] = cmp.Or(c.Config.ID2Label[class], d.labels[class])
		}
		return d, nil
	})
}

// Detect returns the objects in each image, in Python's order: that of the model's boxes for DETR and YOLOS, and the best
// first for the others. It prepares the images as the checkpoint says. [vision.Open] reads a file as Python would.
func (d *Detector) Detect(ctx context.Context, images []image.Image) ([][]Object, error) {
	d = orZero(d)
	found, err := view(ctx, &d.viewer, images, d.objects)
	for i, objects := range found {
		size := images[i].Bounds().Size()
		for k := range objects {
			for side, pixels := range [boxNumbers]int{size.X, size.Y, size.X, size.Y} {
				objects[k].Box[side] *= float32(pixels)
			}
		}
	}
	return found, err
}

// objects gives boxes as shares of the image.
func (d *Detector) objects(rows []float32) []Object {
	objects := []Object{}
	for row := range slices.Chunk(rows, d.viewer.encoder.Width) {
		logits, b := row[:len(row)-boxNumbers], row[len(row)-boxNumbers:]
		add := func(class int, score float64) {
			if score > d.threshold {
				objects = append(objects, Object{d.labels[class], float32(score), [4]float32{b[0] - b[2]/2, b[1] - b[3]/2, b[0] + b[2]/2, b[1] + b[3]/2}})
			}
		}
		if d.rule.Sigmoid {
			for class, logit := range logits {
				add(class, sigmoid(float64(logit)))
			}
		} else {
			best := slices.Max(logits[:len(d.labels)])
			add(slices.Index(logits, best), softmax(logits)(float64(best)))
		}
	}
	if d.rule.Sigmoid {
		slices.SortStableFunc(objects, func(a, b Object) int { return cmp.Compare(b.Score, a.Score) })
	}
	return slices.Clone(objects[:min(len(objects), d.rule.Most)])
}

// Stats returns the figures now. It works after Close too.
func (d *Detector) Stats() Stats { return orZero(d).viewer.stats() }

// Close refuses new calls, waits for those in flight, and frees the model. Closing again does nothing.
func (d *Detector) Close() error { return orZero(d).viewer.close() }
