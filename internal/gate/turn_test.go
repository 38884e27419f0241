package gate

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTurnsLeaveHalfOfTheWorkersToOtherCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(Limits{Workers: 2, IntraOp: 1, Tokens: 2, MaxQueued: 1})
		done, err := g.Turn(t.Context())
		require.NoError(t, err)

		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			_, err := g.Turn(ctx)
			assert.ErrorIs(t, err, context.Canceled)
		}()
		synctest.Wait()
		_, err = g.Turn(t.Context())
		require.ErrorIs(t, err, ErrBusy)
		grant, err := g.Acquire(t.Context(), new(Source), true)
		require.NoError(t, err)
		g.Release(grant)

		cancel()
		synctest.Wait()
		done()
		done, err = g.Turn(t.Context())
		require.NoError(t, err)
		done()
		running, queued := g.Load()
		assert.Zero(t, running+queued)
	})
}
