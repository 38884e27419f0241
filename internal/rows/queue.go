package model

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/core"
)

// An output may have as many rows as a batch by chance, as an LSTM's state has one
// for each layer. So outputs are split only once they have matched two row counts.
const (
	proven  = -1
	refuted = -2
)

type batchLimits struct {
	rows int
	wait time.Duration
}

func checkBatchable(info *program.Info) error {
	if info.Stateful {
		return errors.New("a stateful model cannot batch, since its calls are not independent; load it without WithBatching")
	}
	for _, input := range info.Inputs {
		if len(input.Shape) > 0 && input.Shape[0] >= 0 {
			return errors.Errorf("batching needs a dynamic first dimension, and that of the input %q is fixed at %d; export the model with dynamic_shapes",
				input.Name, input.Shape[0])
		}
	}
	return nil
}

// batcher gathers a model's calls. A batch is due when it is full or its wait is
// over, and starts when the model has a free worker. Until then it takes more
// calls, so batches grow with the load.
type batcher struct {
	model  *Model
	limits batchLimits
	// evidence is the one row count that the outputs have matched so far, 0, proven or refuted.
	evidence atomic.Int64

	mu      sync.Mutex
	open    map[string]*batch // those with room, by what their calls have in common
	due     []*batch
	running int
}

type batch struct {
	key   string
	timer *time.Timer
	// The batcher's lock guards these until the batch starts. Then they are fixed.
	members      []*member
	rows         int
	due, started bool

	ctx     context.Context // ends when every member has left
	cancel  func()
	waiting atomic.Int32 // members that have not left
	users   atomic.Int32 // of scope: those members, and the runner
	scope   *core.Manager
	done    chan struct{}
	output  any // nil if the members must run alone
}

// A member's arrays are pinned from when it joins until they are merged, or it leaves.
type member struct {
	args        core.Arguments
	arrays      []*core.Array
	firstArrays [3]*core.Array // backs arrays, up to that many
	first, rows int
}

func (mb *member) unpin() {
	for _, a := range mb.arrays {
		a.Unpin()
	}
}

func newBatcher(model *Model, limits batchLimits) *batcher {
	return &batcher{model: model, limits: limits, open: map[string]*batch{}}
}

// call returns this call's rows of a batch's output, in m.
func (q *batcher) call(ctx context.Context, m *core.Manager, args core.Arguments) (any, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var buffer [128]byte
	mb, key := newMember(args, buffer[:0])
	if mb == nil || mb.rows > q.limits.rows || q.refuted() {
		return q.model.run(ctx, m, "forward", args)
	}
	for i, a := range mb.arrays {
		if err := a.Pin(); err != nil {
			mb.arrays = mb.arrays[:i]
			mb.unpin()
			return nil, err
		}
	}
	if err := core.Gate.BeginWait(); err != nil {
		mb.unpin()
		return nil, err
	}

	b := q.join(key, mb)
	if cancelled := ctx.Done(); cancelled == nil {
		<-b.done
	} else {
		select {
		case <-b.done:
		case <-cancelled:
			q.leave(b, mb)
			return nil, ctx.Err()
		}
	}
	if b.output != nil {
		defer b.release()
		return takeRows(m, b.output, mb.first, mb.rows)
	}
	b.release()
	output, err := q.model.run(ctx, m, "forward", args)
	if err == nil {
		q.observe(output, mb.rows)
	}
	return output, err
}

func (q *batcher) proven() bool  { return q.evidence.Load() == proven }
func (q *batcher) refuted() bool { return q.evidence.Load() == refuted }

// observe learns from an output whether its rows follow the input's.
func (q *batcher) observe(output any, rows int) {
	if !hasRows(output, rows) {
		if q.evidence.Swap(refuted) != refuted {
			slog.Warn("ndtorch: batching is off for this model, since not all its outputs are tensors with a row for each row of the input",
				"model", q.model.name)
		}
	} else if seen := q.evidence.Load(); seen == 0 {
		q.evidence.CompareAndSwap(0, int64(rows))
	} else if seen > 0 && seen != int64(rows) {
		q.evidence.CompareAndSwap(seen, proven)
	}
}

func (q *batcher) join(key []byte, mb *member) *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.open[string(key)]
	if b != nil && b.rows+mb.rows > q.limits.rows {
		q.seal(b)
		b = nil
	}
	if b == nil {
		b = &batch{key: string(key), done: make(chan struct{})}
		q.open[b.key] = b
		opened := b
		b.timer = time.AfterFunc(q.limits.wait, func() {
			q.mu.Lock()
			defer q.mu.Unlock()
			q.makeDue(opened)
		})
	}
	b.members = append(b.members, mb)
	if b.rows += mb.rows; b.rows == q.limits.rows {
		q.seal(b)
	}
	return b
}

// shut stops a batch from taking more calls.
func (q *batcher) shut(b *batch) {
	b.timer.Stop()
	if q.open[b.key] == b {
		delete(q.open, b.key)
	}
}

func (q *batcher) seal(b *batch) {
	q.shut(b)
	q.makeDue(b)
}

func (q *batcher) makeDue(b *batch) {
	if !b.due && len(b.members) > 0 {
		b.due = true
		q.due = append(q.due, b)
		q.startDue()
	}
}

func (q *batcher) startDue() {
	for len(q.due) > 0 && q.running < core.Gate.Limits().Workers {
		b := q.due[0]
		q.due = slices.Delete(q.due, 0, 1)
		q.shut(b)
		b.started = true
		b.ctx, b.cancel = context.WithCancel(context.Background())
		b.waiting.Store(int32(len(b.members)))
		b.users.Store(int32(len(b.members)) + 1)
		core.Gate.EndWait(len(b.members))
		q.running++
		// The members are still inside the model, so it cannot have closed. The runner may outlast them.
		q.model.state.Add(oneCall)
		go q.run(b)
	}
}

func (q *batcher) leave(b *batch, mb *member) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if b.started {
		if b.waiting.Dec() == 0 {
			b.cancel()
		}
		b.release()
		return
	}
	mb.unpin()
	core.Gate.EndWait(1)
	b.rows -= mb.rows
	if b.members = slices.DeleteFunc(b.members, func(other *member) bool { return other == mb }); len(b.members) == 0 {
		q.shut(b)
		q.due = slices.DeleteFunc(q.due, func(other *batch) bool { return other == b })
	}
}

func (b *batch) release() {
	if b.users.Dec() == 0 {
		b.scope.Close()
	}
}

func (q *batcher) run(b *batch) {
	defer q.model.leave()
	defer b.cancel()
	b.scope = core.NewManager(core.Options{Name: "batch"})
	output := q.compute(b)

	q.mu.Lock()
	q.running--
	q.startDue()
	q.mu.Unlock()
	b.output = output
	// A member is the last to let go where it can be, so nothing is open after its call returns.
	b.release()
	close(b.done)
}

// compute returns the batch's output, or nil if its members must run alone.
func (q *batcher) compute(b *batch) any {
	args, err := merge(b.scope, b.members, b.rows)
	for _, mb := range b.members {
		mb.unpin()
	}
	if err != nil {
		return nil
	}
	output, err := q.model.run(b.ctx, b.scope, "forward", args)
	if err != nil {
		return nil
	}
	if q.observe(output, b.rows); !q.proven() && (len(b.members) > 1 || q.refuted()) {
		return nil
	}
	return makeContiguous(b.scope, output)
}
