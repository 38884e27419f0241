package job

import (
	"cmp"
	"context"
	"regexp"
	"time"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/task"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// pipelineWork gives rows to a task. Their results do not depend on their batches, so those are cut by time.
type pipelineWork struct {
	*job
	task *task.Task
	size atomic.Int64
}

// batchTime is what a batch should take. A kill loses the batches in flight.
const batchTime = 500 * time.Millisecond

func (w *pipelineWork) open() error {
	if len(w.Inputs) > 1 || w.Inputs[0].Name != "" {
		return errors.Errorf("--task %s reads one --input, with no NAME=; put Parquet files in one folder, or run a job for each", w.Task)
	}
	t, err := task.Load(w.Model, w.Task, w.Options)
	if err != nil {
		return err
	}
	// With one more call than the engine has workers, texts are ready whenever a worker is.
	w.task, w.workers = t, max(w.workers+1, t.LeastCalls)
	w.size.Store(1)
	_, err = w.addFile(w.Inputs[0], func(opts source.Options) (source.Source, error) { return t.Open(w.Inputs[0].Value, opts) })
	if w.ids < 0 { // Each row gets its number.
		w.idName, w.idType = "id", tensor.Int64
	}
	return err
}

func (w *pipelineWork) close() {
	if w.task != nil {
		_ = w.task.Close()
	}
}

func (*pipelineWork) span(begin, end int) (first, last int) { return begin, end }

func (w *pipelineWork) batchSize() int { return cmp.Or(w.BatchSize, int(w.size.Load())) }

// whichText matches what a pipeline's error says of a text's place in its call.
var whichText = regexp.MustCompile(`^(pipeline: )?((text|image) 0:? )?`)

func (w *pipelineWork) process(ctx context.Context, b *batch, good []int) error {
	if len(good) == 0 && b.rows > 0 {
		return nil
	}
	start := time.Now()
	err := rows.Halve(ctx, len(good), func(begin, end int) error { return w.run(ctx, b, good[begin:end]) }, func(i int, err error) error {
		return w.refuse(b, good[i], errors.New(whichText.ReplaceAllString(err.Error(), "")))
	})
	if fits := len(good) * int(batchTime) / int(max(time.Since(start), 1)); len(good) > 0 {
		w.size.Store(int64(max(min(fits, 2*w.batchSize(), w.task.MostRows), 1)))
	}
	return err
}

func (w *pipelineWork) run(ctx context.Context, b *batch, places []int) error {
	in := task.Rows{Texts: make([][]string, len(b.chunks[0].Texts))}
	for _, row := range places {
		in.Numbers = append(in.Numbers, b.first+row)
		for k, texts := range b.chunks[0].Texts {
			in.Texts[k] = append(in.Texts[k], texts[row])
		}
	}
	columns, cut, err := w.task.Run(ctx, in)
	if err != nil {
		return err
	}
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	r := w.addResult(b, places)
	if r.Columns, err = selected(columns, names, w.Select); err == nil {
		b.cut, err = b.cut+cut, w.sink.Encode(r)
	}
	return rows.Fatal(err)
}
