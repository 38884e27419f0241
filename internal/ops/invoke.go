package ops

import (
	"context"
	"time"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/native"
)

// briefTime is the time under which a call gains less from more threads than the
// hand-over to a team's thread costs.
const briefTime = 200 * time.Microsecond

// Pace remembers how fast a model is, so that its brief calls stay on the
// caller's thread, and holds its share of the gate. The zero value knows nothing,
// and expects a long call.
type Pace struct {
	source gate.Source
	// briefUpTo is the most input elements with which a call is expected to be brief, plus one.
	briefUpTo atomic.Int64
}

func (p *Pace) record(elements int64, threads int, took time.Duration) {
	limit := p.briefUpTo.Load()
	if took*time.Duration(threads) < briefTime {
		if elements >= limit {
			p.briefUpTo.Store(elements + 1)
		}
	} else if took > 2*briefTime && elements < limit {
		p.briefUpTo.Store(elements)
	}
}

// timedCall measures on the thread that makes the call, so the hand-over is not counted.
type timedCall Call

func (t *timedCall) RunOn(threads int) {
	start := time.Since(epoch)
	(*Call)(t).RunOn(threads)
	t.took = time.Since(epoch) - start
}

// epoch makes for cheap readings of the clock: Since reads only the monotonic one.
var epoch = time.Now()

// Invoke runs a model's callable through the gate, with args as for Call.Value.
// The arrays among the results belong to m. A callable that checks for
// cancellation stops soon after ctx ends.
func Invoke(ctx context.Context, m *core.Manager, target native.Object, args []any, pace *Pace) ([]any, error) {
	c := Begin(nil)
	defer c.end()
	for _, arg := range args {
		c.Value(arg)
	}
	if c.keep(m.Err()); c.err != nil {
		return nil, c.err
	}
	c.owner = m
	c.request.SetTarget(target)
	var elements int64
	for _, a := range c.pinned {
		elements += int64(a.Len())
	}

	grant, err := m.Gate().Acquire(ctx, &pace.source, elements < pace.briefUpTo.Load())
	if err != nil {
		return nil, err
	}
	stop := func() bool { return true }
	if ctx.Done() != nil {
		stop = context.AfterFunc(ctx, c.request.Canceller())
	}
	grant.Run((*timedCall)(c))
	m.Gate().Release(grant)
	if !stop() {
		c.request = nil // The canceller may yet write to it.
	}

	if errors.Is(c.failure, context.Canceled) && ctx.Err() != nil {
		return nil, errors.WithStack(ctx.Err())
	}
	if c.failure != nil {
		return nil, c.failure
	}
	pace.record(elements, grant.Threads, c.took)
	return c.readValues()
}
