package rows

import (
	"context"
	"slices"
	"sync"

	"go.uber.org/atomic"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/ndtorch/ndtorch/internal/gate"
)

// Packer batches items that each have their own number of rows, such as texts with a row for each
// token. A long call is split among the gate's workers, and calls that wait for a worker are merged.
// Nothing waits for company. If a batch fails, its items are retried one by one.
type Packer[T any] struct {
	// SlowToPrepare lets every core prepare items. It is set before the first call.
	SlowToPrepare bool

	gate *gate.Gate
	rows int // about how many a batch has at most
	run  func(context.Context, []T) error

	workers sync.WaitGroup
	mu      sync.Mutex
	queue   []packed[T]
	stats   PackerStats
	running int
}

// PackerStats counts what has begun to run, and what is waiting now.
type PackerStats struct{ Batches, Items, Rows, WaitingItems, WaitingRows int64 }

type packed[T any] struct {
	item T
	rows int
	call *packerCall
}

type packerCall struct {
	ctx  context.Context
	fail context.CancelCauseFunc
	// room bounds the rows that have been prepared and are not done. So a long call holds little
	// memory, and a short one does not wait behind all of it.
	room    *semaphore.Weighted
	started sync.Once // ends its wait, as the gate counts it
}

// NewPacker returns a packer whose batches go to run, with a context that the gate has admitted.
func NewPacker[T any](g *gate.Gate, rows int, run func(context.Context, []T) error) *Packer[T] {
	return &Packer[T]{gate: g, rows: rows, run: run}
}

// Do calls prepare for each number below count, while the items that it has added run. It returns when
// all have run, or at the first error. Several calls of prepare may run at once, but none outlasts Do.
func (p *Packer[T]) Do(ctx context.Context, count int, prepare func(i int, add func(item T, rows int) error) error) error {
	if err := ctx.Err(); err != nil || count == 0 {
		return err
	}
	if err := p.gate.BeginWait(); err != nil {
		return err
	}
	// Preparing an item usually takes a small part of the time that running it does.
	const workersForEach = 8
	workers := p.gate.Limits().Workers
	preparers := min(count, 1+workers/workersForEach)
	if p.SlowToPrepare {
		preparers = min(count, workers)
	}
	room := int64(2 * (workers + preparers) * p.rows)
	c := &packerCall{room: semaphore.NewWeighted(room)}
	c.ctx, c.fail = context.WithCancelCause(ctx)
	defer p.leave(c)

	var group errgroup.Group
	var taken atomic.Int64
	for range preparers {
		group.Go(func() error {
			err := p.feed(c, func() (int, bool) { i := int(taken.Inc()) - 1; return i, i < count }, prepare)
			if err != nil {
				c.fail(err)
			}
			return err
		})
	}
	if group.Wait() == nil && c.room.Acquire(c.ctx, room) == nil && c.ctx.Err() == nil {
		return nil
	} else if err := ctx.Err(); err != nil {
		return err
	}
	return context.Cause(c.ctx)
}

// feed queues a batch's worth of items at a time, so that a worker never starts on the first alone.
func (p *Packer[T]) feed(c *packerCall, next func() (int, bool), prepare func(int, func(T, int) error) error) error {
	var held []packed[T]
	heldRows := 0
	add := func(item T, rows int) error {
		if err := c.room.Acquire(c.ctx, p.weight(rows)); err != nil {
			return err
		}
		held = append(held, packed[T]{item, rows, c})
		if heldRows += int(p.weight(rows)); heldRows >= p.rows {
			p.push(held)
			held, heldRows = held[:0], 0
		}
		return nil
	}
	for i, more := next(); more; i, more = next() {
		if err := c.ctx.Err(); err != nil {
			return err
		} else if err := prepare(i, add); err != nil {
			return err
		}
	}
	p.push(held)
	return nil
}

func (p *Packer[T]) weight(rows int) int64 { return int64(min(max(rows, 1), p.rows)) }

func (p *Packer[T]) push(items []packed[T]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue = append(p.queue, items...)
	p.countWaiting(items, 1)
	for len(p.queue) > 0 && p.running < p.gate.Limits().Workers {
		batch := p.take()
		p.workers.Go(func() { p.work(batch) })
	}
}

func (p *Packer[T]) countWaiting(items []packed[T], sign int64) (rows int64) {
	for _, item := range items {
		rows += int64(item.rows)
	}
	p.stats.WaitingItems += sign * int64(len(items))
	p.stats.WaitingRows += sign * rows
	return rows
}

// take gives a free worker its share of the queue. A small batch would spend its time reading weights.
func (p *Packer[T]) take() []packed[T] {
	share := min(p.rows, max(p.rows/4, int(p.stats.WaitingRows)/(p.gate.Limits().Workers-p.running)))
	count := 0
	for rows := 0; count < len(p.queue) && rows < share; count++ {
		rows += int(p.weight(p.queue[count].rows))
		p.queue[count].call.started.Do(func() { p.gate.EndWait(1) })
	}
	batch := slices.Clone(p.queue[:count])
	clear(p.queue[:count])
	p.queue = p.queue[count:]
	p.running++
	p.stats.Batches++
	p.stats.Items += int64(count)
	p.stats.Rows += p.countWaiting(batch, -1)
	return batch
}

func (p *Packer[T]) work(batch []packed[T]) {
	for batch != nil {
		if err := p.runWhileWanted(batch); err != nil {
			for i, item := range batch {
				if len(batch) > 1 {
					err = p.runWhileWanted(batch[i : i+1])
				}
				if err != nil {
					item.call.fail(err)
				}
			}
		}
		done := batch
		p.mu.Lock()
		if batch, p.running = nil, p.running-1; len(p.queue) > 0 {
			batch = p.take()
		}
		p.mu.Unlock()
		for _, item := range done {
			item.call.room.Release(p.weight(item.rows))
		}
	}
}

// runWhileWanted runs a batch, and cancels it if all of its calls end.
func (p *Packer[T]) runWhileWanted(batch []packed[T]) error {
	ctx, cancel := context.WithCancel(gate.Admitted(context.Background()))
	defer cancel()
	wanted := atomic.NewInt64(int64(len(batch)))
	items := make([]T, len(batch))
	for i, item := range batch {
		items[i] = item.item
		defer context.AfterFunc(item.call.ctx, func() {
			if wanted.Dec() == 0 {
				cancel()
			}
		})()
	}
	return p.run(ctx, items)
}

func (p *Packer[T]) leave(c *packerCall) {
	failed := c.ctx.Err() != nil
	c.fail(nil)
	c.started.Do(func() { p.gate.EndWait(1) })
	if !failed {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.countWaiting(p.queue, -1)
	p.queue = slices.DeleteFunc(p.queue, func(item packed[T]) bool { return item.call == c })
	p.countWaiting(p.queue, 1)
}

// Stats returns the figures now.
func (p *Packer[T]) Stats() PackerStats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stats
}

// Wait returns once no batch is running. No call of Do may be in flight.
func (p *Packer[T]) Wait() { p.workers.Wait() }
