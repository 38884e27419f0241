package gate

import "context"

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

// Occupy runs work on the caller's goroutine, in a worker's place. It waits its turn like any
// call, but is never refused. The work must not come to the gate itself.
func (g *Gate) Occupy(work func()) {
	grant, _ := g.Acquire(Admitted(context.Background()), &g.loads, true)
	defer g.Release(grant)
	work()
}
