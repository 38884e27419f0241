package gate

import (
	"context"

	"github.com/pkg/errors"
)

// ErrBusy is a call refused because the queue is full.
var ErrBusy = errors.New("engine is busy: too many calls are waiting")

type admittedKey struct{}

// Admitted returns the context for the rest of a call that has already waited. The gate does not
// refuse such a call, so ErrBusy comes at once or not at all.
func Admitted(ctx context.Context) context.Context {
	return context.WithValue(ctx, admittedKey{}, true)
}

func isAdmitted(ctx context.Context) bool { return ctx.Value(admittedKey{}) != nil }

func (g *Gate) full() bool {
	return g.limits.MaxQueued > 0 && g.schedule.state.queued+int(g.elsewhere.Load()) >= g.limits.MaxQueued
}

// BeginWait counts a call that waits for something before the gate, such as a batch or a model's
// turn, as queued. Unless it fails, EndWait must follow, and the call goes on as [Admitted].
func (g *Gate) BeginWait() error {
	if g.limits.MaxQueued == 0 {
		g.elsewhere.Inc()
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.full() {
		return errors.WithStack(ErrBusy)
	}
	g.elsewhere.Inc()
	return nil
}

// BeginWaitIn is BeginWait for a call that may be [Admitted] already.
func (g *Gate) BeginWaitIn(ctx context.Context) error {
	if !isAdmitted(ctx) {
		return g.BeginWait()
	}
	g.elsewhere.Inc()
	return nil
}

// EndWait undoes that many calls of BeginWait.
func (g *Gate) EndWait(calls int) { g.elsewhere.Sub(int64(calls)) }
