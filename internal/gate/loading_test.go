package gate

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"
)

// loadInSteps takes so many steps of a millisecond, and returns how long that took. Teams never end, so the gate has one already.
func loadInSteps(g *Gate, steps int64) time.Duration {
	g.teams = []*team{{}}
	left, start := atomic.NewInt64(steps), time.Now()
	g.Occupy(func(place Place) {
		place.Spread(func() bool {
			if left.Dec() < 0 {
				return false
			}
			time.Sleep(time.Millisecond)
			return true
		})
	})
	return time.Since(start)
}

func TestALoadHasTheCoresOfAllTheWorkers(t *testing.T) {
	for limits, cores := range map[Limits]time.Duration{
		{Workers: 8, IntraOp: 8, Tokens: 8}: 8,
		{Workers: 1, IntraOp: 8, Tokens: 8}: 8,
		{Workers: 8, IntraOp: 1, Tokens: 8}: 8,
		{Workers: 2, IntraOp: 2, Tokens: 8}: 4,
		{Workers: 1, IntraOp: 1, Tokens: 8}: 1,
	} {
		synctest.Test(t, func(t *testing.T) {
			g := New(limits)
			assert.Equal(t, 800*time.Millisecond/cores, loadInSteps(g, 800), "%+v", limits)
			assert.Equal(t, state{peak: 1, peakAge: 1, width: g.schedule.state.width}, g.schedule.state, "the next call has every core")
		})
	}
}

func TestALoadSharesItsCoresAndTakesThemBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, took := New(Limits{Workers: 4, IntraOp: 4, Tokens: 4}), make(chan time.Duration)
		go func() { took <- loadInSteps(g, 4000) }()
		time.Sleep(100 * time.Millisecond)

		start := time.Now()
		grant, err := g.Acquire(t.Context(), new(Source), true)
		require.NoError(t, err)
		assert.LessOrEqual(t, time.Since(start), loadSlice+time.Millisecond)
		time.Sleep(100 * time.Millisecond)
		g.Release(grant)
		// For 100 ms it has half of the cores, and it may need some slices to find the call gone.
		assert.InDelta(t, 1075, (<-took).Milliseconds(), 26)
	})
}
