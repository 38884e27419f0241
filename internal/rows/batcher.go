// Package rows is the one batcher. It joins rows into a model's inputs, makes one call, and gives
// each row its share of the outputs. If the call fails, it finds the rows at fault.
//
// The run command and ndbeam have their rows at hand, and use a [Batcher]. A model loaded with
// WithBatching gathers them from concurrent calls first, in a [Queue].
package rows

import (
	"context"

	"github.com/pkg/errors"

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
	// Call runs the model on the joined inputs, and returns the tensors among its outputs, in m.
	Call func(ctx context.Context, m *core.Manager, inputs []*core.Array) ([]Named, error)
}

// Named is a tensor that a model returned.
type Named struct {
	Name  string
	Array *core.Array
}

// Output is a tensor that a model returned, with a row for each row that it was given.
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
}

// Run makes one call on the rows from begin up to end.
func (b *Batcher) Run(ctx context.Context, m *core.Manager, batch Batch, begin, end int) ([]Output, error) {
	count := max(end-begin, b.Exactly)
	inputs := make([]*core.Array, len(batch.Types))
	for i, row := range batch.Types {
		var err error
		inputs[i], err = core.Build(m, row.Stacked(count), func(dst []byte) error {
			for k := range count {
				dst = dst[copy(dst, batch.Data(i, min(begin+k, end-1))):]
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	results, err := batch.Call(ctx, m, inputs)
	if err != nil {
		return nil, err
	}
	outputs := make([]Output, len(results))
	for i, result := range results {
		a := result.Array
		if !b.Whole {
			if shape := a.Shape(); len(shape) == 0 || shape[0] != count {
				return nil, errors.Wrapf(ErrNotRows, "output %q has shape %v for %d rows", result.Name, shape, count)
			}
			if end-begin < count {
				a = ops.Apply(m, "aten::narrow", a, 0, 0, end-begin).One()
			}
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
