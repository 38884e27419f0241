package task

import (
	"context"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/pipeline"
)

func (t *Task) loadAnswerer(dir string, opts Options) error {
	options, questions := opts.forTexts(), t.readQueries(opts, "")
	if opts.EmptyAnswers {
		options = append(options, pipeline.WithEmptyAnswers())
	}
	a, err := pipeline.LoadAnswerer(dir, options...)
	t.Closer, t.run = a, func(ctx context.Context, in Rows) ([]sink.Column, error) {
		found, err := rows.ByKey(ctx, questions(in), in.Texts[0], a.Answer)
		n := len(found)
		answers, starts, ends, scores := make([]string, n), make([]int64, n), make([]int64, n), make([]float32, n)
		for i, answer := range found { // Places count characters, as Python does.
			answers[i], scores[i] = answer.Text, answer.Score
			starts[i] = int64(utf8.RuneCountInString(in.Texts[0][i][:answer.Span.Start]))
			ends[i] = starts[i] + int64(utf8.RuneCountInString(answer.Text))
		}
		return []sink.Column{sink.TextColumn("answer", sink.Text, answers), integers("start", starts), integers("end", ends), floats("score", []int{n}, scores)}, err
	}
	return err
}
