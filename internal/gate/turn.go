package gate

import (
	"context"

	"github.com/pkg/errors"
)

// Turn waits for a worker's place, for heavy work in Go such as tokenizing a huge text, and returns the function
// that gives the place back. The work must not come to the gate itself.
//
// All such work counts as one source. It gets at most half of the workers, since it is not cut into short batches.
func (g *Gate) Turn(ctx context.Context) (done func(), err error) {
	if err := g.enterTurn(ctx); err != nil {
		return nil, err
	}
	grant, err := g.Acquire(Admitted(ctx), &g.turns, true)
	if err != nil {
		<-g.inTurn
		return nil, err
	}
	return func() {
		g.Release(grant)
		<-g.inTurn
	}, nil
}

func (g *Gate) enterTurn(ctx context.Context) error {
	if isAdmitted(ctx) {
		g.elsewhere.Inc()
	} else if err := g.BeginWait(); err != nil {
		return err
	}
	defer g.EndWait(1)
	select {
	case g.inTurn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return errors.WithStack(ctx.Err())
	}
}
