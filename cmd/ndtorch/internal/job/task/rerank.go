package task

import (
	"cmp"
	"context"
	"slices"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/pipeline"
)

func (t *Task) loadReranker(dir string, opts Options) error {
	queries := t.readQueries(opts, "; to score each text alone, add --task classify")
	r, err := pipeline.LoadReranker(dir, opts.forTexts()...)
	t.Closer, t.run = r, func(ctx context.Context, in Rows) ([]sink.Column, error) {
		scores, err := rows.ByKey(ctx, queries(in), in.Texts[0], r.Score)
		return []sink.Column{floats("score", []int{len(scores)}, scores)}, err
	}
	return err
}

// readQueries returns what gives each row's query. The advice is added to that for a column that is missing.
func (t *Task) readQueries(opts Options, advice string) func(Rows) []string {
	if opts.Query != "" {
		return func(in Rows) []string { return slices.Repeat([]string{opts.Query}, len(in.Numbers)) }
	}
	advice = "name the one with the queries with --query-column, or give one --query" + advice
	t.Columns = append(t.Columns, source.TextColumn{Name: cmp.Or(opts.QueryColumn, "query"), Advice: advice})
	return func(in Rows) []string { return in.Texts[1] }
}
