// Package gate queues heavy native calls in Go, so that the threads inside
// libtorch stay bounded however many goroutines call it.
package gate

import (
	"context"
	"sync"
	"time"

	"github.com/pkg/errors"
	"go.uber.org/atomic"
)

// Gate hands out thread tokens, fairly among the sources of calls. It is safe to share.
type Gate struct {
	limits Limits
	epoch  time.Time
	light  chan struct{}

	elsewhere atomic.Int64 // calls that wait for something else first
	loading   sync.Mutex
	loads     Source
	turns     Source
	inTurn    chan struct{}

	pausing sync.Mutex // held by the seat that is alone

	mu       sync.Mutex
	schedule schedule
	teams    []*team
	holds    []*hold   // in the order of asking
	drained  sync.Cond // tells that no call is running, in a pause
}

// Grant is the right to run one call. It must be given back with Release.
type Grant struct {
	Threads int
	team    *team // nil for one thread
	seated  bool
	tokens  int // Threads, and those that are set aside for a seat's next call
	source  *Source
	paid    coreTime
	started time.Duration
}

// New returns an idle gate.
func New(limits Limits) *Gate {
	g := &Gate{limits: limits, epoch: time.Now(), light: make(chan struct{}, limits.Tokens+2), schedule: schedule{limits: limits}}
	g.drained.L = &g.mu
	g.inTurn = make(chan struct{}, max(1, limits.Workers/2))
	return g
}

// Limits returns the gate's sizes.
func (g *Gate) Limits() Limits { return g.limits }

// now is cheaper than time.Now, since it reads only the monotonic clock.
func (g *Gate) now() time.Duration { return time.Since(g.epoch) }

// Acquire waits for a worker slot and tokens, which count against source until they are released.
// A brief call gets one token unless the configuration fixes its count.
func (g *Gate) Acquire(ctx context.Context, source *Source, brief bool) (Grant, error) {
	if err := ctx.Err(); err != nil {
		return Grant{}, errors.WithStack(err)
	}
	if seat, ok := ctx.Value(seatKey{}).(*Seat); ok {
		return seat.acquire(call{source: source, brief: brief}), nil
	}
	now, c := g.now(), call{source: source, brief: brief}
	g.mu.Lock()
	if grant, ok := g.schedule.arrive(c, now); ok {
		grant.team = g.teamFor(grant.Threads)
		g.mu.Unlock()
		return grant, nil
	}
	if g.full() && !isAdmitted(ctx) {
		g.mu.Unlock()
		return Grant{}, errors.WithStack(ErrBusy)
	}
	w := &waiter{call: c, granted: make(chan Grant, 1)}
	g.schedule.push(w)
	g.mu.Unlock()

	select {
	case grant := <-w.granted:
		return grant, nil
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	select {
	case grant := <-w.granted:
		g.release(grant, g.now())
	default:
		g.schedule.withdraw(w)
	}
	return Grant{}, errors.WithStack(ctx.Err())
}

// Release gives a grant back and wakes the calls that now fit. A [Seat] keeps its grant for now.
func (g *Gate) Release(grant Grant) {
	if grant.seated {
		return
	}
	now := g.now()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.release(grant, now)
}

func (g *Gate) release(grant Grant, now time.Duration) {
	g.finish(grant, now)
	g.dispatch(now)
}

func (g *Gate) finish(grant Grant, now time.Duration) {
	g.schedule.finish(grant, now)
	if grant.team != nil {
		grant.team.busy = false
	}
	if g.schedule.paused && g.schedule.state.running == 0 {
		g.drained.Signal()
	}
}

// dispatch starts the waiting calls that fit.
func (g *Gate) dispatch(now time.Duration) {
	for {
		w, grant := g.schedule.next(now)
		if w == nil {
			return
		}
		g.hand(w, grant)
	}
}

func (g *Gate) hand(w *waiter, grant Grant) {
	grant.team = g.teamFor(grant.Threads)
	w.granted <- grant
}

// EnterLight admits a call that is too short to queue behind heavy ones, but
// long enough that Go would start a thread for each one in flight. LeaveLight
// must follow.
func (g *Gate) EnterLight() { g.light <- struct{}{} }

// LeaveLight undoes EnterLight.
func (g *Gate) LeaveLight() { <-g.light }

// Load returns how many heavy calls are running and waiting.
func (g *Gate) Load() (running, queued int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.schedule.state.running, g.schedule.state.queued + int(g.elsewhere.Load())
}
