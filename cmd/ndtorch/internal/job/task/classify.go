package task

import (
	"context"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/pipeline"
)

func (t *Task) loadClassifier(dir string, opts Options) error {
	c, err := pipeline.LoadClassifier(dir, opts.forTexts()...)
	t.Closer, t.run = c, func(ctx context.Context, in Rows) ([]sink.Column, error) { return best(c.Classify(ctx, in.Texts[0])) }
	return err
}

// best returns each row's first label.
func best(labels [][]pipeline.Label, err error) ([]sink.Column, error) {
	names, scores := make([]string, len(labels)), make([]float32, len(labels))
	for i, all := range labels {
		names[i], scores[i] = all[0].Name, all[0].Score
	}
	return []sink.Column{sink.TextColumn("label", sink.Text, names), floats("score", []int{len(scores)}, scores)}, err
}
