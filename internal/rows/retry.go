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

// Fatal marks an error, if there is one, as no row's fault, so that RunAll or Halve returns it at once.
func Fatal(err error) error {
	if err == nil {
		return nil
	}
	return fatal{err}
}

// blameless reports whether an error is no row's fault.
func blameless(err error) bool {
	return errors.As(err, new(fatal)) || errors.Is(err, ErrNotRows) || errors.Is(err, native.ErrOutOfMemory) || errors.Is(err, gate.ErrBusy)
}

// RunAll runs a batch in sub-managers of m. If the model refuses it, RunAll halves it again and
// again, to find the rows at fault. That also gets under the largest batch that a model takes.
func (b *Batcher) RunAll(ctx context.Context, m *core.Manager, batch Batch, to Outcomes) error {
	return Halve(ctx, batch.Rows, func(begin, end int) error {
		scope := m.Sub(core.Options{})
		defer scope.Close()
		outputs, err := b.Run(ctx, scope, batch, begin, end)
		switch {
		case err == nil:
			return Fatal(to.Done(begin, end, outputs))
		case (b.Stateful || b.Whole) && ctx.Err() == nil && !blameless(err):
			return Fatal(to.Refused(begin, err))
		}
		return err
	}, to.Refused)
}

// Halve tries count rows at once. If that fails it tries each half, and so on, and gives refused
// each row that fails alone. An error that is no row's fault ends it, as does one from refused.
func Halve(ctx context.Context, count int, try func(begin, end int) error, refused func(row int, err error) error) error {
	var visit func(begin, end int) error
	visit = func(begin, end int) error {
		switch err := try(begin, end); {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case blameless(err) || count == 0:
			return err
		case end-begin == 1:
			return refused(begin, err)
		}
		middle := (begin + end) / 2
		if err := visit(begin, middle); err != nil {
			return err
		}
		return visit(middle, end)
	}
	return visit(0, count)
}
