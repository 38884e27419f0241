package rows

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// A size that equals the number of rows proves nothing: an LSTM with two layers gives a state of
// [2, 2, hidden] for two rows. So the batcher finds each output's rows by a trial, once for a model.

// place says which dimension of an output holds the rows.
type place struct {
	name      string
	rank, dim int
}

// call is a call that succeeded.
type call struct {
	batch   Batch
	rows    []int // of the batch, in the order that the model got them
	results []Named
}

// locate returns the place of the rows in each of a call's results.
func (b *Batcher) locate(ctx context.Context, m *core.Manager, c call) ([]place, error) {
	if known := b.places.Load(); known != nil && slices.EqualFunc(*known, c.results, func(p place, r Named) bool {
		shape := r.Array.Shape()
		return p.name == r.Name && p.rank == len(shape) && shape[p.dim] == len(c.rows)
	}) {
		return *known, nil
	}

	candidates := make([][]int, len(c.results))
	for i, r := range c.results {
		if candidates[i] = dimsOfSize(r.Array, len(c.rows)); candidates[i] == nil {
			return nil, c.notRows(i, "")
		}
	}
	certain := false // With one row there is nothing to mix up, and nothing to learn.
	if len(c.rows) > 1 {
		scope := m.Sub(core.Options{})
		defer scope.Close()
		var err error
		if certain, err = b.tryAnotherCount(ctx, scope, c, candidates); err == nil && !certain {
			certain, err = b.tryAnotherOrder(ctx, scope, c, candidates)
		}
		if err != nil {
			return nil, err
		}
	}
	places := make([]place, len(c.results))
	for i, r := range c.results {
		places[i] = place{r.Name, len(r.Array.Shape()), candidates[i][0]}
	}
	if certain {
		b.places.Store(&places)
	}
	return places, nil
}

func dimsOfSize(a *core.Array, size int) (dims []int) {
	for dim, s := range a.Shape() {
		if s == size {
			dims = append(dims, dim)
		}
	}
	return dims
}

func (c call) notRows(i int, why string) error {
	return errors.Wrapf(ErrNotRows, "output %q has shape %v for %d rows%s", c.results[i].Name, c.results[i].Array.Shape(), len(c.rows), why)
}

// rehearse runs some of the call's rows again, and leaves the model's state alone.
func (b *Batcher) rehearse(ctx context.Context, m *core.Manager, c call, rows []int) ([]Named, error) {
	run := c.batch.Call
	if b.Stateful {
		run = c.batch.CallCopy
	}
	results, err := c.batch.run(ctx, m, rows, run)
	if err == nil && !slices.EqualFunc(results, c.results, func(x, y Named) bool { return len(x.Array.Shape()) == len(y.Array.Shape()) }) {
		err = errors.Wrap(ErrNotRows, "the outputs differ in number or rank from call to call")
	}
	return results, err
}

// tryAnotherCount keeps the candidates that follow the number of rows. It reports false if
// the model takes no other number.
func (b *Batcher) tryAnotherCount(ctx context.Context, m *core.Manager, c call, candidates [][]int) (bool, error) {
	if b.Exactly > 0 {
		return false, nil
	}
	// Few rows are cheapest, but many models squeeze one row away, and some need more or an even number.
	for _, count := range []int{2, 3, 2 * len(c.rows)} {
		if count == len(c.rows) {
			continue
		}
		results, err := b.rehearse(ctx, m, c, slices.Repeat(c.rows, 2)[:count])
		if err != nil {
			if ctx.Err() != nil || blameless(err) && !errors.Is(err, ErrNotRows) {
				return false, err
			}
			continue
		}
		for i, r := range results {
			candidates[i] = slices.DeleteFunc(candidates[i], func(dim int) bool { return r.Array.Shape()[dim] != count })
			if len(candidates[i]) != 1 {
				return false, c.notRows(i, fmt.Sprintf(" and %v for %d", r.Array.Shape(), count))
			}
		}
		return true, nil
	}
	return false, nil
}

// tryAnotherOrder moves each row one place on, and keeps the candidates along which the values move
// with it. It reports false if the values fit more than one. Then any of them gives these rows rightly.
func (b *Batcher) tryAnotherOrder(ctx context.Context, m *core.Manager, c call, candidates [][]int) (certain bool, err error) {
	before := c.results
	if b.Stateful {
		if before, err = b.rehearse(ctx, m, c, c.rows); err != nil {
			return false, err
		}
	}
	last := len(c.rows) - 1
	after, err := b.rehearse(ctx, m, c, slices.Concat(c.rows[last:], c.rows[:last]))
	if err != nil {
		return false, err
	}
	certain = true
	for i := range after {
		moved, changed, err := movedAlong(m, before[i].Array, after[i].Array, candidates[i])
		switch {
		case err != nil:
			return false, err
		case len(moved) > 0:
			candidates[i], certain = moved, certain && len(moved) == 1
		case !changed || !slices.Equal(candidates[i], []int{0}):
			return false, c.notRows(i, ", and its values do not follow the rows when they change places")
		}
		// What is left is random, or depends on the rows before it. Only its first size fits.
	}
	return certain, nil
}

// movedAlong returns those of dims along which after is before moved one place on, and whether
// the two differ at all. Rounding may depend on a row's place, so neither test is exact.
func movedAlong(m *core.Manager, before, after *core.Array, dims []int) (moved []int, changed bool, err error) {
	if !slices.Equal(before.Shape(), after.Shape()) {
		return nil, true, nil
	}
	x, errX := numbers(m, before)
	y, errY := numbers(m, after)
	if errX != nil || errY != nil {
		return nil, false, errors.Wrap(cmp.Or(errX, errY), "compare outputs")
	}
	var size, change float64
	for i := range x {
		size, change = size+math.Abs(x[i]), change+math.Abs(x[i]-y[i])
	}
	rounding := 1e-5 * size
	for _, dim := range dims {
		rows, block := before.Shape()[dim], len(x)
		for _, outer := range before.Shape()[:dim] {
			block /= max(outer, 1)
		}
		var distance float64
		for i := range x {
			distance += math.Abs(x[i] - y[i-i%block+(i+block/rows)%block])
		}
		if distance <= max(change/10, rounding) {
			moved = append(moved, dim)
		}
	}
	return moved, change > rounding, nil
}

// numbers returns an array's elements as finite real numbers.
func numbers(m *core.Manager, a *core.Array) ([]float64, error) {
	a = ops.Apply(m, "aten::real", a).One()
	a = ops.Apply(m, "aten::to", a, tensor.Float64).One()
	dense, err := borrow(m, ops.Apply(m, "aten::nan_to_num", a, 0.0, 0.0, 0.0).One())
	if err != nil {
		return nil, err
	}
	values := make([]float64, dense.Len())
	_, err = binary.Decode(dense.Data, binary.NativeEndian, values)
	return values, errors.WithStack(err)
}
