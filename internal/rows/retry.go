package rows

import (
	"context"
	"errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/native"
)

// Outcomes receives what became of a batch's rows, in their order. An error from either
// function ends the batch.
type Outcomes struct {
	// Done takes the outputs for the rows from begin up to end. They are valid until it returns.
	Done func(begin, end int, outputs []Output) error
	// Refused takes a row that the model failed on. Where the call cannot be repeated or the outputs
	// are wanted whole, that is the first row of the batch.
	Refused func(row int, err error) error
}

// fatal marks an error that is no row's fault.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// Fatal marks an error from Batch.Call as no row's fault, so that RunAll returns it at once.
func Fatal(err error) error { return fatal{err} }

// blameless reports whether an error is no row's fault.
func blameless(err error) bool {
	return errors.As(err, new(fatal)) || errors.Is(err, ErrNotRows) || errors.Is(err, native.ErrOutOfMemory) || errors.Is(err, gate.ErrBusy)
}

// RunAll runs a batch in sub-managers of m. If the model refuses it, RunAll halves it again and
// again, to find the rows at fault. That also gets under the largest batch that a model takes.
func (b *Batcher) RunAll(ctx context.Context, m *core.Manager, batch Batch, to Outcomes) error {
	var try func(begin, end int) error
	try = func(begin, end int) error {
		scope := m.Sub(core.Options{})
		defer scope.Close()
		outputs, err := b.Run(ctx, scope, batch, begin, end)
		switch {
		case err == nil:
			return to.Done(begin, end, outputs)
		case ctx.Err() != nil:
			return ctx.Err()
		case blameless(err):
			return err
		case end-begin <= 1 || b.Stateful || b.Whole:
			return to.Refused(begin, err)
		}
		scope.Close()
		middle := (begin + end) / 2
		if err := try(begin, middle); err != nil {
			return err
		}
		return try(middle, end)
	}
	return try(0, batch.Rows)
}
