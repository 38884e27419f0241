// Package rows is the one batcher. It joins rows into a model's inputs, makes one call, and gives
// each row its share of the outputs. If the call fails, it finds the rows at fault.
//
// The run command and ndbeam have their rows at hand, and use a [Batcher]. A model loaded with
// WithBatching gathers them from concurrent calls first, in a [Queue].
package rows

import (
	"context"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Batch is some rows that have the same dtypes and shapes, and the way to run a model on them.
type Batch struct {
	Rows  int
	Types []tensor.Type // of one row of each input
	// Data returns the bytes of one row of one input. Rows are copied in Go, which for small ones
	// is much cheaper than an operator.
	Data func(input, row int) []byte
	Call Call
	// CallCopy is Call on a fresh copy of the model. Only a stateful model needs it, for trials.
	CallCopy Call
}

// Call runs a model on joined inputs, and returns the tensors among its outputs, in m.
type Call func(ctx context.Context, m *core.Manager, inputs []*core.Array) ([]Named, error)

// run joins the rows at these places, and calls the model on them.
func (batch Batch) run(ctx context.Context, m *core.Manager, rows []int, call Call) ([]Named, error) {
	inputs := make([]*core.Array, len(batch.Types))
	for i, t := range batch.Types {
		var err error
		inputs[i], err = core.Build(m, t.Stacked(len(rows)), func(dst []byte) error {
			for _, row := range rows {
				dst = dst[copy(dst, batch.Data(i, row)):]
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return call(ctx, m, inputs)
}

// Named is a tensor that a model returned.
type Named struct {
	Name  string
	Array *core.Array
}

// Output is a tensor that a model returned, with its rows moved to the first dimension.
// Its memory is borrowed from the manager of the call.
type Output struct {
	Name string
	tensor.Dense
}

// ErrNotRows is an output that cannot be shared out among the rows of its call.
var ErrNotRows = errors.New("it does not have a row for each row of the input")

// Batcher runs the batches of one model. It is safe to share.
type Batcher struct {
	// Exactly is the one number of rows that the model takes, or 0. A batch with fewer repeats its last row.
	Exactly int
	// Stateful means that a call cannot be repeated, since it changes the model.
	Stateful bool
	// Whole means that the outputs are wanted as they are, and need not have rows.
	Whole bool
	// FirstOnly refuses an output that has its rows in a later dimension.
	FirstOnly bool

	places atomic.Pointer[[]place] // of the outputs' rows, once a trial has shown them
}

// Run calls the model on the rows from begin up to end. Until the batcher knows where the
// outputs hold their rows, it also makes a trial call.
func (b *Batcher) Run(ctx context.Context, m *core.Manager, batch Batch, begin, end int) (_ []Output, err error) {
	c := call{batch: batch, rows: make([]int, max(end-begin, b.Exactly))}
	for i := range c.rows {
		c.rows[i] = min(begin+i, end-1)
	}
	if c.results, err = batch.run(ctx, m, c.rows, batch.Call); err != nil {
		return nil, err
	}
	var places []place
	if !b.Whole {
		if places, err = b.locate(ctx, m, c); err != nil {
			return nil, err
		}
	}
	outputs := make([]Output, len(c.results))
	for i, result := range c.results {
		a := result.Array
		if !b.Whole && places[i].dim > 0 {
			if b.FirstOnly {
				return nil, c.notRows(i, "")
			}
			a = ops.Apply(m, "aten::movedim", a, places[i].dim, 0).One()
		}
		if end-begin < len(c.rows) {
			a = ops.Apply(m, "aten::narrow", a, 0, 0, end-begin).One()
		}
		outputs[i].Name = result.Name
		if outputs[i].Dense, err = borrow(m, a); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

// borrow returns the elements of an array, which stay valid until m closes.
func borrow(m *core.Manager, a *core.Array) (tensor.Dense, error) {
	if a.Err() == nil && !a.Contiguous() {
		a = ops.Apply(m, "aten::contiguous", a).One()
	}
	if err := a.Err(); err != nil {
		return tensor.Dense{}, err
	}
	return tensor.Dense{Type: a.Type(), Data: a.Bytes()}, nil
}
