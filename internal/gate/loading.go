package gate

import (
	"sync"
	"time"

	"go.uber.org/atomic"
)

// LoadTurn waits until a model may be loaded or cloned, and returns the function that ends the turn.
// Under a memory limit there is one turn: loads side by side could each take a part of what is
// left, and all fail where one would fit.
func (g *Gate) LoadTurn() (done func()) {
	if g.limits.MemoryLimit == 0 {
		return func() {}
	}
	g.loading.Lock()
	return g.loading.Unlock
}

// Place is a load's place at the gate.
type Place struct{ seat *Seat }

// Occupy runs work on the caller's goroutine, in a worker's place. It waits its turn like any
// call, but is never refused. The work must not come to the gate itself, except by its place.
func (g *Gate) Occupy(work func(Place)) {
	seat := g.NewSeat()
	defer seat.Leave()
	seat.acquire(call{source: &g.loads, brief: true})
	work(Place{seat})
}

// loadSlice is how long a load keeps its cores from a call that waits for them.
const loadSlice = 10 * time.Millisecond

// Spread calls step, on as many goroutines as the load has cores, until a call says that there is no
// more to do. A step must use one thread. An idle gate gives it the cores of all the workers.
func (p Place) Spread(step func() (more bool)) {
	g := p.seat.gate
	var finished atomic.Bool
	for !finished.Load() {
		grant := p.seat.acquire(call{source: &g.loads, spreads: true})
		work := func() {
			for step() {
				if g.shouldReshare(grant) {
					return
				}
			}
			finished.Store(true)
		}
		var helpers sync.WaitGroup
		for range grant.Threads - 1 {
			helpers.Go(work)
		}
		work()
		helpers.Wait()
	}
}

// shouldReshare reports whether a load has had its slice, and either keeps a call waiting or might get more cores.
func (g *Gate) shouldReshare(grant Grant) bool {
	if g.now()-grant.started < loadSlice {
		return false
	}
	_, queued := g.Load()
	return queued > 0 || grant.Threads < g.limits.pooled().Tokens
}

// pooled returns the limits for a call that may use the threads of all the workers.
func (l Limits) pooled() Limits {
	l.Tokens = min(l.Tokens, l.Workers*l.IntraOp)
	l.IntraOp = l.Tokens
	return l
}
