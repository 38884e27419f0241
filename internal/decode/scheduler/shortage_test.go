package scheduler

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/native"
)

// withMemory returns a scheduler whose pages take 10 units each, and whose steps take one for each token, of what free gives.
func withMemory(g *gate.Gate, free func() int) *Scheduler {
	d := &digester{kinds: full}
	need := func(units int) error {
		for 10*d.Live+units > free() {
			if !d.TakeOldest() {
				return native.ErrOutOfMemory
			}
		}
		return nil
	}
	d.Refuse = func() error { return need(10) }
	d.before = func(_ context.Context, step []Slice) error {
		tokens := 0
		for _, slice := range step {
			tokens += len(slice.Tokens)
		}
		return need(tokens)
	}
	return New(d, full, 1000, g)
}

func TestEveryRequestWhoseSmallestStepFitsEndsWell(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := withMemory(newGate(0), func() int { return 41 })
		tooLong := submit(t, s, "key", make([]int, 4*page+1), 1)
		var callers []*caller
		for i := range 12 {
			callers = append(callers, submit(t, s, "key", append([]int{i}, make([]int, 18*i)...), 50))
		}
		s.Close()
		assert.ErrorIs(t, tooLong.Err, native.ErrOutOfMemory)
		for _, c := range callers {
			assert.NoError(t, c.Err)
			assert.Zero(t, c.left)
		}
	})
}

func TestARequestOutlastsOtherCallsThatNeverLeaveItMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := gate.New(gate.Limits{Workers: 3, IntraOp: 1, Tokens: 3})
		ctx, stop := context.WithCancel(t.Context())
		var hogs atomic.Int32
		source := new(gate.Source)
		for i := range 2 {
			go func() {
				for ctx.Err() == nil {
					grant, err := g.Acquire(context.Background(), source, false)
					assert.NoError(t, err)
					hogs.Inc()
					time.Sleep(time.Duration(7+4*i) * time.Millisecond)
					hogs.Dec()
					g.Release(grant)
				}
			}()
		}
		synctest.Wait()
		s := withMemory(g, func() int { return 100 - 100*int(hogs.Load()) })
		c := submit(t, s, "", make([]int, 100), 10)
		s.Close()
		stop()
		require.NoError(t, c.Err)
		assert.Zero(t, c.left)
		time.Sleep(time.Second)
	})
}
