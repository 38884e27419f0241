package ndbeam

import (
	"context"
	"fmt"
	"runtime"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

// maxPartial is how many unlike batches may be filling at once. It bounds memory when shapes vary.
const maxPartial = 64

type (
	emitRow     = func(beam.EventTime, Row)
	emitFailure = func(beam.EventTime, Failure)
)

func init() {
	register.DoFn6x1[context.Context, beam.Window, beam.EventTime, Row, emitRow, emitFailure, error](&predictFn{})
	register.Emitter2[beam.EventTime, Row]()
	register.Emitter2[beam.EventTime, Failure]()
}

var (
	failureCount   = beam.NewCounter("ndbeam", "failures")
	truncatedCount = beam.NewCounter("ndbeam", "truncated")
	batchRows      = beam.NewDistribution("ndbeam", "batch_rows")
)

// predictFn is the transform. Beam sends its exported fields to the workers, and
// makes a copy for each bundle that runs at once.
type predictFn struct {
	Key             string // the same in all copies
	Path, Precision string
	BatchSize       int

	net     *model.Model
	batcher rows.Batcher
	partial map[string][]element // by layout
}

type element struct {
	Row
	time beam.EventTime
}

func (f *predictFn) Setup(ctx context.Context) error {
	net, err := acquire(f.Key, func() (*model.Model, error) {
		return load(ctx, f.Path, model.Precision(f.Precision), f.BatchSize)
	})
	if err != nil {
		return errors.Wrapf(err, "ndbeam: %s", f.Path)
	}
	f.net = net
	runtime.AddCleanup(f, release, f.Key) // Beam's Go workers do not call Teardown.
	return nil
}

func (f *predictFn) StartBundle(emitRow, emitFailure) { f.partial = map[string][]element{} }

func (f *predictFn) ProcessElement(ctx context.Context, w beam.Window, time beam.EventTime, row Row, emit emitRow, fail emitFailure) error {
	e := element{row, time}
	for i, t := range row.Tensors {
		if err := t.check(); err != nil {
			refuse(ctx, time, row.ID, errors.Wrapf(err, "tensor %d", i), fail)
			return nil
		}
	}
	// What FinishBundle emits lands in the global window, so rows of other windows cannot wait for it.
	if _, global := w.(window.GlobalWindow); !global {
		return f.run(ctx, []element{e}, emit, fail)
	}
	key := layout(row)
	if f.partial[key] == nil && len(f.partial) == maxPartial {
		if err := f.FinishBundle(ctx, emit, fail); err != nil {
			return err
		}
	}
	batch := append(f.partial[key], e)
	if len(batch) < f.BatchSize {
		f.partial[key] = batch
		return nil
	}
	delete(f.partial, key)
	return f.run(ctx, batch, emit, fail)
}

func (f *predictFn) FinishBundle(ctx context.Context, emit emitRow, fail emitFailure) error {
	defer clear(f.partial)
	for _, batch := range f.partial {
		if err := f.run(ctx, batch, emit, fail); err != nil {
			return err
		}
	}
	return nil
}

// layout is the same for rows that can be stacked.
func layout(row Row) string {
	var key []byte
	for _, t := range row.Tensors {
		key = fmt.Appendf(key, "%q%q%v", t.Name, t.DType, t.Shape)
	}
	return string(key)
}

// run emits each element's result or failure. An error that is no row's fault fails the bundle.
func (f *predictFn) run(ctx context.Context, batch []element, emit emitRow, fail emitFailure) error {
	m, err := ndarray.NewManager()
	if err != nil {
		return err
	}
	defer m.Close()
	err = f.batcher.RunAll(ctx, (*core.Manager)(m), batchOf(f.net, batch), rows.Outcomes{
		Done: func(begin, end int, outputs []rows.Output) error {
			batchRows.Update(ctx, int64(end-begin))
			for i, e := range batch[begin:end] {
				emit(e.time, resultOf(e.ID, outputs, i))
			}
			return nil
		},
		Refused: func(row int, err error) error {
			refuse(ctx, batch[row].time, batch[row].ID, err, fail)
			return nil
		},
	})
	if errors.Is(err, rows.ErrNotRows) {
		err = fmt.Errorf("%w; wrap the model so that it returns only tensors that do", err)
	}
	return errors.Wrapf(err, "ndbeam: %s", f.Path)
}

func refuse(ctx context.Context, time beam.EventTime, id string, err error, fail emitFailure) {
	failureCount.Inc(ctx, 1)
	fail(time, Failure{ID: id, Error: err.Error()})
}
