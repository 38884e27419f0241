package gate

import "context"

// Turn waits for a worker's place, for heavy work in Go such as tokenizing a huge text, and returns the function
// that gives the place back. All such work counts as one source. It must not come to the gate itself.
func (g *Gate) Turn(ctx context.Context) (done func(), err error) {
	grant, err := g.Acquire(ctx, &g.turns, true)
	if err != nil {
		return nil, err
	}
	return func() { g.Release(grant) }, nil
}
