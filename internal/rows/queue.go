package rows

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/ops"
)

// Limits are the sizes of a queue's batches.
type Limits struct {
	Rows int           // the most in one batch
	Wait time.Duration // for more calls to join the first
}

// Model is what a queue runs.
type Model interface {
	// Run makes one call. The arrays in the output belong to m.
	Run(ctx context.Context, m *core.Manager, args ops.Arguments) (any, error)
	// Hold keeps the model from closing until Release. It is called only while a caller is waiting.
	Hold()
	Release()
}

// Queue gathers a model's concurrent calls. A batch is due when it is full or its wait is
// over, and starts when the model has a free worker. Until then it takes more calls, so batches
// grow with the load. If a batch fails, each of its calls is retried alone, by its own caller.
type Queue struct {
	name    string
	model   Model
	gate    *gate.Gate
	limits  Limits
	batcher Batcher
	off     atomic.Bool // the outputs cannot be shared out, so every call runs alone

	mu      sync.Mutex
	open    map[string]*group // those with room, by what their calls have in common
	due     []*group
	running int
}

// A group is the calls that make up one batch.
type group struct {
	key   string
	timer *time.Timer
	// The queue's lock guards these until the batch starts. Then they are fixed.
	members      []*member
	rows         int
	due, started bool

	ctx     context.Context // ends when every member has left
	cancel  func()
	waiting atomic.Int32 // members that have not left
	users   atomic.Int32 // of scope: those members, and the runner
	scope   *core.Manager
	done    chan struct{}
	result  *result // nil if the members must run alone
}

// NewQueue returns an empty queue for the model of that name.
func NewQueue(name string, model Model, g *gate.Gate, limits Limits) *Queue {
	return &Queue{name: name, model: model, gate: g, limits: limits, batcher: Batcher{FirstOnly: true}, open: map[string]*group{}}
}

// Call returns this call's rows of a batch's output, in m.
func (q *Queue) Call(ctx context.Context, m *core.Manager, args ops.Arguments) (any, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var buffer [128]byte
	mb, key := newMember(args, buffer[:0])
	if mb == nil || mb.rows > q.limits.Rows || q.off.Load() {
		return q.model.Run(ctx, m, args)
	}
	for i, a := range mb.arrays {
		if err := a.Pin(); err != nil {
			mb.arrays = mb.arrays[:i]
			mb.unpin()
			return nil, err
		}
	}
	if err := q.gate.BeginWait(); err != nil {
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
	if b.result != nil {
		defer b.release()
		return b.result.share(m, mb)
	}
	b.release()
	return q.model.Run(gate.Admitted(ctx), m, args)
}

func (q *Queue) join(key []byte, mb *member) *group {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.open[string(key)]
	if b != nil && b.rows+mb.rows > q.limits.Rows {
		q.seal(b)
		b = nil
	}
	if b == nil {
		b = &group{key: string(key), done: make(chan struct{})}
		q.open[b.key] = b
		opened := b
		b.timer = time.AfterFunc(q.limits.Wait, func() {
			q.mu.Lock()
			defer q.mu.Unlock()
			q.makeDue(opened)
		})
	}
	b.members = append(b.members, mb)
	if b.rows += mb.rows; b.rows == q.limits.Rows {
		q.seal(b)
	}
	return b
}

// shut stops a batch from taking more calls.
func (q *Queue) shut(b *group) {
	b.timer.Stop()
	if q.open[b.key] == b {
		delete(q.open, b.key)
	}
}

func (q *Queue) seal(b *group) {
	q.shut(b)
	q.makeDue(b)
}

func (q *Queue) makeDue(b *group) {
	if !b.due && len(b.members) > 0 {
		b.due = true
		q.due = append(q.due, b)
		q.startDue()
	}
}

func (q *Queue) startDue() {
	for len(q.due) > 0 && q.running < q.gate.Limits().Workers {
		b := q.due[0]
		q.due = slices.Delete(q.due, 0, 1)
		q.shut(b)
		b.started = true
		b.ctx, b.cancel = context.WithCancel(gate.Admitted(context.Background()))
		b.waiting.Store(int32(len(b.members)))
		b.users.Store(int32(len(b.members)) + 1)
		q.gate.EndWait(len(b.members))
		q.running++
		// The members are still inside the model, so it cannot have closed. The runner may outlast them.
		q.model.Hold()
		go q.run(b)
	}
}

func (q *Queue) leave(b *group, mb *member) {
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
	q.gate.EndWait(1)
	b.rows -= mb.rows
	if b.members = slices.DeleteFunc(b.members, func(other *member) bool { return other == mb }); len(b.members) == 0 {
		q.shut(b)
		q.due = slices.DeleteFunc(q.due, func(other *group) bool { return other == b })
	}
}

func (b *group) release() {
	if b.users.Dec() == 0 {
		b.scope.Close()
	}
}

func (q *Queue) run(b *group) {
	defer q.model.Release()
	defer b.cancel()
	b.scope = core.NewManager(q.gate, core.Options{Name: "batch", Context: b.ctx})
	result := q.compute(b)

	q.mu.Lock()
	q.running--
	q.startDue()
	q.mu.Unlock()
	b.result = result
	// A member is the last to let go where it can be, so nothing is open after its call returns.
	b.release()
	close(b.done)
}

// compute returns the batch's result, or nil if its members must run alone.
func (q *Queue) compute(b *group) *result {
	r := new(result)
	var err error
	r.outputs, err = q.batcher.Run(b.ctx, b.scope, merge(b.members, q.model, &r.structure), 0, b.rows)
	for _, mb := range b.members {
		mb.unpin()
	}
	if errors.Is(err, ErrNotRows) && !q.off.Swap(true) {
		slog.Warn("ndtorch: batching is off for this model, since not all its outputs are tensors with a row for each row of the input",
			"model", q.name)
	}
	if err != nil {
		return nil
	}
	return r
}
