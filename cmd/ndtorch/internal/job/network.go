package job

import (
	"math"
	"math/bits"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/model"
)

// networkWork gives rows of numbers to a model, and takes its tensors.
type networkWork struct {
	*job
	model     *model.Model
	signature model.Signature
	constants []source.Constant
	batcher   rows.Batcher
}

func (w *networkWork) open() (err error) {
	if w.model, err = model.Load(w.Model, model.WithPrecision(w.Precision), model.WithAdapter(w.Adapter)); err != nil {
		return err
	}
	w.signature = w.model.Signature()
	w.batcher.Stateful, w.batcher.Whole = w.signature.Stateful, w.Source.Whole
	if w.signature.Stateful && (w.Shards > 1 || w.Resume) {
		return errors.New("the model keeps state from call to call, so its rows cannot be sharded, and its job cannot be resumed")
	} else if err := w.openInputs(); err != nil {
		return err
	}
	return w.chooseBatchSize()
}

func (w *networkWork) close() {
	if w.model != nil {
		_ = w.model.Close()
	}
}

// span has a shard run the very batches that the whole job would, since a row's last bits can
// depend on its batch. The rows that are not its own are dropped.
func (w *networkWork) span(begin, end int) (first, last int) {
	if end == math.MaxInt {
		return begin, end
	}
	start := func(row int) int { return row - row%w.BatchSize }
	return start(begin), start(max(end-1, begin)) + w.BatchSize
}

func (w *networkWork) batchSize() int { return w.BatchSize }

func (w *networkWork) chooseBatchSize() error {
	if w.Source.Whole {
		w.BatchSize, w.workers = math.MaxInt, 1
		return nil
	}
	if len(w.sources) == 0 {
		return errors.New("the inputs are single values, not rows; use --batch-size 0")
	}
	if w.signature.Stateful {
		w.workers = 1 // so that it sees the rows in order
	}
	// A batch's inputs should fit the cache. Integers are mostly tokens, each of
	// which the model turns into thousands of floats.
	rowBytes, most := 1, 1024
	for _, s := range w.sources {
		rowBytes += s.About().RowBytes
		for _, field := range s.About().Fields {
			if field.DType.Whole() {
				most = 32
			}
			if shape := w.spec(field.Input.Name).Shape; len(shape) > 0 && shape[0] > 0 {
				if w.BatchSize != 0 && w.BatchSize != shape[0] {
					w.Source.Note("the model takes exactly %d rows at a time, so that is the batch size", shape[0])
				}
				w.BatchSize, w.batcher.Exactly = shape[0], shape[0]
			}
		}
	}
	if w.BatchSize == 0 {
		w.BatchSize = min(max(1<<bits.Len(uint((256<<10)/rowBytes)), 8), most)
	}
	return nil
}
