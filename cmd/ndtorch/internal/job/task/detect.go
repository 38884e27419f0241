package task

import (
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/pipeline"
)

// object is an item of [sink.Objects].
type object struct {
	Label string     `json:"label"`
	Score float32    `json:"score"`
	Box   [4]float32 `json:"box"`
}

func (t *Task) loadDetector(dir string, opts Options) error {
	d, err := pipeline.LoadDetector(dir, opts.forPipeline(pipeline.WithThreshold(opts.Threshold))...)
	t.Closer = d
	runOnImages(t, d.Detect, func(found [][]pipeline.Object, err error) ([]sink.Column, error) {
		if err != nil {
			return nil, err
		}
		objects := make([][]object, len(found))
		for i := range found {
			for _, o := range found[i] {
				objects[i] = append(objects[i], object(o))
			}
		}
		column, err := lists("objects", sink.Objects, objects)
		return []sink.Column{column}, err
	})
	return err
}
