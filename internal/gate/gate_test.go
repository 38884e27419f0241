package gate

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCallsAreServedInOrderAndMayLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, source := New(Limits{Workers: 1, IntraOp: 1, Tokens: 1, MaxQueued: 4}), new(Source)
		held, err := g.Acquire(t.Context(), source, false)
		require.NoError(t, err)

		impatient, cancel := context.WithCancel(t.Context())
		var served []int
		for i, ctx := range []context.Context{t.Context(), impatient, t.Context(), t.Context()} {
			go func() {
				grant, err := g.Acquire(ctx, source, false)
				if err != nil {
					assert.ErrorIs(t, err, context.Canceled)
					return
				}
				served = append(served, i)
				g.Release(grant)
			}()
			synctest.Wait()
		}
		_, err = g.Acquire(t.Context(), source, false)
		require.ErrorIs(t, err, ErrBusy)
		require.ErrorIs(t, g.BeginWait(), ErrBusy)

		cancel()
		synctest.Wait()
		running, queued := g.Load()
		assert.Equal(t, []int{1, 3}, []int{running, queued})
		g.Release(held)
		synctest.Wait()
		assert.Equal(t, []int{0, 2, 3}, served)
	})
}

func TestACheapSourcePassesACostlyOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(Limits{Workers: 1, IntraOp: 1, Tokens: 1})
		var large, small Source
		var served []string
		var wg sync.WaitGroup
		call := func(ctx context.Context, name string, source *Source, takes time.Duration) {
			wg.Go(func() {
				if grant, err := g.Acquire(ctx, source, false); err == nil {
					served = append(served, name)
					time.Sleep(takes)
					g.Release(grant)
				}
			})
			synctest.Wait()
		}
		for _, name := range []string{"L1", "L2", "L3"} {
			call(t.Context(), name, &large, time.Second)
		}
		impatient, cancel := context.WithCancel(t.Context())
		call(impatient, "gone", &small, time.Millisecond)
		cancel()
		synctest.Wait()
		for _, name := range []string{"s1", "s2", "s3"} {
			call(t.Context(), name, &small, time.Millisecond)
		}
		wg.Wait()
		assert.Equal(t, []string{"L1", "s1", "s2", "s3", "L2", "L3"}, served)
	})
}

func TestACallThatNeedNotWaitAllocatesNothing(t *testing.T) {
	g, source := New(Limits{Workers: 2, IntraOp: 1, Tokens: 2}), new(Source)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		grant, _ := g.Acquire(t.Context(), source, true)
		g.Release(grant)
	}))
}

type jobFunc func(int)

func (f jobFunc) RunOn(threads int) { f(threads) }

func TestABurstIsForgottenAfterALull(t *testing.T) {
	for pause, want := range map[time.Duration]int{lull / 2: 1, lull: 4} {
		synctest.Test(t, func(t *testing.T) {
			g, source := New(Limits{Workers: 4, IntraOp: 4, Tokens: 4}), new(Source)
			g.teams = []*team{{}} // A real one would outlive the test.
			var burst []Grant
			for range 4 {
				grant, err := g.Acquire(t.Context(), source, true)
				require.NoError(t, err)
				burst = append(burst, grant)
			}
			time.Sleep(time.Second) // Time spent in calls is no lull.
			for _, grant := range burst {
				g.Release(grant)
			}
			time.Sleep(pause)
			grant, err := g.Acquire(t.Context(), source, false)
			require.NoError(t, err)
			assert.Equal(t, want, grant.Threads, pause)
		})
	}
}

func TestNoTokenIsLostToARacingCancellation(t *testing.T) {
	g := New(Limits{Workers: 8, IntraOp: 8, Tokens: 8})
	var sources [5]Source
	var wg sync.WaitGroup
	for i := range 32 {
		source := &sources[i%len(sources)]
		wg.Go(func() {
			for range 200 {
				ctx, cancel := context.WithCancel(t.Context())
				go cancel()
				if grant, err := g.Acquire(ctx, source, false); err == nil {
					grant.Run(jobFunc(func(threads int) { assert.Equal(t, grant.Threads, threads) }))
					g.Release(grant)
				}
			}
		})
	}
	wg.Wait()
	s := g.schedule.state
	assert.Zero(t, s.running+s.queued+s.used+len(g.schedule.waiting))
	assert.LessOrEqual(t, len(g.teams), 4)
}
