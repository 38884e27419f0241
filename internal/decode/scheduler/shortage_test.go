package scheduler

import (
	"cmp"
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
	d.before = func(_ context.Context, step []Slice) error { return need(tokensOf(step)) }
	return New(Networks{Main: d}, 1000, g)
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

func TestAShortPromptPassesALongOneThatWaitsForMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := withMemory(newGate(0), func() int { return 89 })
		first := newCaller(t, make([]int, 3*page+1), 60)
		var long, short *caller
		first.submit(s, "", OneText(func(logits []float32) (int, bool, error) {
			switch first.left {
			case 60:
				long = submit(t, s, "", make([]int, 7*page), 1)
			case 40:
				short = submit(t, s, "", []int{1}, 5)
			case 1:
				assert.Equal(t, []bool{false, true}, []bool{long.isDone(), short.isDone()})
			}
			return first.choose(logits)
		}, nil))
		<-first.Done
		s.Close()
		assert.NoError(t, cmp.Or(first.Err, long.Err, short.Err))
	})
}

// rivals returns two schedulers at one gate. The first has no memory while the second has a page in use, or logits on loan.
func rivals(g *gate.Gate) (needy, other *Scheduler) {
	d := &digester{kinds: full, before: func(context.Context, []Slice) error { return nil }}
	other = New(Networks{Main: d}, 1000, g)
	needy = withMemory(g, func() int { return 100 - 100*(int(other.Stats().BytesInUse)+int(d.lent.Load())) })
	return needy, other
}

// slowly submits a request whose every choice takes some time.
func slowly(t *testing.T, s *Scheduler, count int, takes time.Duration) *caller {
	c := newCaller(t, []int{1}, count)
	defer synctest.Wait()
	return c.submit(s, "", OneText(func(logits []float32) (int, bool, error) {
		time.Sleep(takes)
		return c.choose(logits)
	}, nil))
}

func TestASchedulerThatGivesWayAlsoGivesUpItsLogits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		needy, other := rivals(newGate(0))
		slow, quick := slowly(t, other, 5, time.Minute), slowly(t, other, 5, time.Second)
		time.Sleep(time.Second / 2)
		c := submit(t, needy, "", []int{1}, 5)
		needy.Close()
		assert.False(t, slow.isDone())
		other.Close()
		assert.NoError(t, cmp.Or(c.Err, slow.Err, quick.Err))
	})
}

func TestASchedulerThatHasGivenWayStillDropsCancelledJobsAndCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(0)
		needy, other := rivals(g)
		early := slowly(t, other, 5, time.Minute)
		favoured := slowly(t, needy, 100, time.Minute)
		time.Sleep(10 * time.Minute)
		late := slowly(t, other, 5, time.Minute)
		early.cancel()
		late.cancel()
		other.Close()
		_, queued := g.Load()
		assert.Zero(t, queued)
		assert.False(t, favoured.isDone())
		needy.Close()
		assert.NoError(t, favoured.Err)
	})
}
