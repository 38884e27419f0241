package ndbeam

import (
	"context"
	"io"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
)

// textPipeline is any of package pipeline's that takes texts, or a generator. It is safe to share.
type textPipeline struct {
	io.Closer
	take func(context.Context, []Text) textBatch
}

// A textBatch gives the results for a range of its texts. After an error it is asked for smaller ranges.
type textBatch func(begin, end int) ([]TextResult, error)

// findCheckpoint returns the folder that a [Config.Path] names.
func findCheckpoint(ctx context.Context, path string) (string, error) {
	if name, ok := strings.CutPrefix(path, "hf://"); ok {
		return hub.Fetch(ctx, name)
	} else if strings.Contains(path, "://") {
		return "", errors.New("a checkpoint must be a folder on the worker, or hf://OWNER/NAME; copy it into the workers' image")
	}
	return path, nil
}

func loadPipeline(ctx context.Context, task, dir string, precision model.Precision) (_ *textPipeline, err error) {
	if dir, err = findCheckpoint(ctx, dir); err != nil {
		return nil, err
	}
	options := []pipeline.Option{
		pipeline.WithPrecision(precision),
		pipeline.OnTruncation(func(ctx context.Context, _ int) { truncatedCount.Inc(ctx, 1) }),
	}
	switch task {
	case "Embed":
		e, err := pipeline.LoadEmbedder(dir, options...)
		return &textPipeline{e, adapt(noQuery(e.Embed), func(v []float32) TextResult { return TextResult{Embedding: v} })}, err
	case "Classify":
		c, err := pipeline.LoadClassifier(dir, options...)
		return &textPipeline{c, adapt(noQuery(c.Classify), func(v []pipeline.Label) TextResult { return TextResult{Labels: v} })}, err
	case "Tag":
		t, err := pipeline.LoadTagger(dir, pipeline.WithPrecision(precision)) // It cuts no text.
		return &textPipeline{t, adapt(noQuery(t.Tag), func(v []pipeline.Entity) TextResult { return TextResult{Entities: v} })}, err
	default:
		r, err := pipeline.LoadReranker(dir, options...)
		return &textPipeline{r, adapt(r.Score, func(v float32) TextResult { return TextResult{Score: v} })}, err
	}
}

// A call gives a value for each of some texts that have one query.
type call[T any] = func(ctx context.Context, query string, texts []string) ([]T, error)

func noQuery[T any](f func(context.Context, []string) ([]T, error)) call[T] {
	return func(ctx context.Context, _ string, texts []string) ([]T, error) { return f(ctx, texts) }
}

func adapt[T any](f call[T], result func(T) TextResult) func(context.Context, []Text) textBatch {
	return func(ctx context.Context, elements []Text) textBatch {
		queries, texts := make([]string, len(elements)), make([]string, len(elements))
		for i, e := range elements {
			queries[i], texts[i] = e.Query, e.Text
		}
		return func(begin, end int) ([]TextResult, error) {
			values, err := rows.ByKey(ctx, queries[begin:end], texts[begin:end], f)
			results := make([]TextResult, len(values))
			for i, value := range values {
				results[i] = result(value)
			}
			return results, err
		}
	}
}
