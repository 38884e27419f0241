// Package gate queues heavy native calls in Go, so that the threads inside
// libtorch stay bounded however many goroutines call it.
package gate

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/pkg/errors"
	"go.uber.org/atomic"
)

// Gate hands out thread tokens, first come first served. It is safe to share.
type Gate struct {
	limits Limits
	light  chan struct{}

	elsewhere atomic.Int64 // calls that wait for something else first
	loading   sync.Mutex

	mu    sync.Mutex
	state state
	queue list.List // of *waiter
	teams []*team
	// emptied is when the last caller left, if there is a peak to forget.
	emptied time.Time
}

type waiter struct {
	brief   bool
	granted chan Grant
}

// Grant is the right to run one call. It must be given back with Release.
type Grant struct {
	Threads int
	team    *team // nil for one thread
}

// New returns an idle gate.
func New(limits Limits) *Gate {
	return &Gate{limits: limits, light: make(chan struct{}, limits.Tokens+2)}
}

// Limits returns the gate's sizes.
func (g *Gate) Limits() Limits { return g.limits }

// Acquire waits for a worker slot and tokens. A brief call gets one token unless
// the configuration fixes its count.
func (g *Gate) Acquire(ctx context.Context, brief bool) (Grant, error) {
	if err := ctx.Err(); err != nil {
		return Grant{}, errors.WithStack(err)
	}
	g.mu.Lock()
	if !g.emptied.IsZero() {
		g.state, g.emptied = rest(g.state, time.Since(g.emptied)), time.Time{}
	}
	g.state.queued++
	if g.queue.Len() == 0 {
		if grant := g.grant(brief); grant.Threads > 0 {
			g.mu.Unlock()
			return grant, nil
		}
	}
	if g.full() && !isAdmitted(ctx) {
		g.state.queued--
		g.mu.Unlock()
		return Grant{}, errors.WithStack(ErrBusy)
	}
	w := &waiter{brief: brief, granted: make(chan Grant, 1)}
	place := g.queue.PushBack(w)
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
		g.release(grant)
	default:
		g.queue.Remove(place)
		g.state.queued--
	}
	return Grant{}, errors.WithStack(ctx.Err())
}

// Release gives a grant back and wakes the calls that now fit.
func (g *Gate) Release(grant Grant) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.release(grant)
}

func (g *Gate) release(grant Grant) {
	g.state.running--
	g.state.used -= grant.Threads
	if grant.team != nil {
		grant.team.busy = false
	}
	if g.state.running+g.state.queued == 0 && g.state.peak > 1 {
		g.emptied = time.Now()
	}
	for first := g.queue.Front(); first != nil; first = g.queue.Front() {
		w := first.Value.(*waiter)
		next := g.grant(w.brief)
		if next.Threads == 0 {
			return
		}
		g.queue.Remove(first)
		w.granted <- next
	}
}

func (g *Gate) grant(brief bool) (grant Grant) {
	if grant.Threads, g.state = admit(g.limits, g.state, brief); grant.Threads > 1 {
		grant.team = g.idleTeam()
	}
	return grant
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
	return g.state.running, g.queue.Len() + int(g.elsewhere.Load())
}
