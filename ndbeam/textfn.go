package ndbeam

import (
	"context"
	"runtime"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/model"
)

type emitText = func(beam.EventTime, TextResult)

func init() {
	register.DoFn6x1[context.Context, beam.Window, beam.EventTime, Text, emitText, emitFailure, error](&textFn{})
	register.Emitter2[beam.EventTime, TextResult]()
}

// textFn is to the transforms of texts what predictFn is to Predict.
type textFn struct {
	Key, Task       string
	Path, Precision string
	BatchSize       int
	Request         string // that of Generate, as JSON

	pipeline *textPipeline
	texts    []Text // that wait for a full batch
	times    []beam.EventTime
}

func (f *textFn) Setup(ctx context.Context) (err error) {
	f.pipeline, err = acquire(f.Key, func() (*textPipeline, error) {
		if f.Task == "Generate" {
			return loadGenerator(ctx, f.Path, model.Precision(f.Precision), f.Request)
		}
		return loadPipeline(ctx, f.Task, f.Path, model.Precision(f.Precision))
	})
	if err != nil {
		return errors.Wrapf(err, "ndbeam: %s", f.Path)
	}
	runtime.AddCleanup(f, release, f.Key)
	return nil
}

func (f *textFn) StartBundle(emitText, emitFailure) { f.texts, f.times = nil, nil }

func (f *textFn) ProcessElement(ctx context.Context, w beam.Window, time beam.EventTime, text Text, emit emitText, fail emitFailure) error {
	if text.Query != "" && f.Task != "Rerank" {
		refuse(ctx, time, text.ID, errors.Errorf("the text has a Query, which %s would ignore; leave it empty", f.Task), fail)
		return nil
	}
	f.texts, f.times = append(f.texts, text), append(f.times, time)
	if _, global := w.(window.GlobalWindow); global && len(f.texts) < f.BatchSize {
		return nil
	}
	return f.FinishBundle(ctx, emit, fail)
}

func (f *textFn) FinishBundle(ctx context.Context, emit emitText, fail emitFailure) error {
	texts, times := f.texts, f.times
	if f.texts, f.times = nil, nil; len(texts) == 0 {
		return nil
	}
	defer runtime.KeepAlive(f) // Its cleanup closes the pipeline.
	batch := f.pipeline.take(ctx, texts)
	err := rows.Halve(ctx, len(texts), func(begin, end int) error {
		results, err := batch(begin, end)
		if err != nil {
			return err
		}
		batchRows.Update(ctx, int64(end-begin))
		for i, result := range results {
			result.ID = texts[begin+i].ID
			emit(times[begin+i], result)
		}
		return nil
	}, func(i int, err error) error {
		refuse(ctx, times[i], texts[i].ID, err, fail)
		return nil
	})
	return errors.Wrapf(err, "ndbeam: %s", f.Path)
}
