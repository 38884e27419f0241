package task

import (
	"context"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/pipeline"
)

func (t *Task) loadZeroShotClassifier(dir string, opts Options) error {
	var labels []string
	for _, label := range opts.Labels {
		if label = strings.TrimSpace(label); label != "" {
			labels = append(labels, label)
		}
	}
	if labels == nil {
		return errors.New("name the labels to choose from, as in --labels sport,politics,science")
	}
	options := opts.forTexts()
	if opts.Hypothesis != "" {
		options = append(options, pipeline.WithHypothesis(opts.Hypothesis))
	}
	if opts.MultiLabel {
		options = append(options, pipeline.WithMultiLabel())
	}
	z, err := pipeline.LoadZeroShotClassifier(dir, options...)
	if err != nil {
		return err
	}
	t.Closer, t.run = z, func(ctx context.Context, in Rows) ([]sink.Column, error) {
		return best(z.Classify(ctx, in.Texts[0], labels))
	}
	// What is wrong with the labels is no row's fault.
	if _, _, err = t.Run(context.Background(), Rows{Texts: [][]string{{""}}}); err != nil {
		_ = z.Close()
	}
	return err
}
