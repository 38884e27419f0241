package gate

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASeatGetsItsShareBesideLongCalls(t *testing.T) {
	const duration = 10 * time.Second
	onEachMachine(t, func(t *testing.T, l Limits) {
		oneWidth := l
		oneWidth.OneWidth = true
		for _, limits := range []Limits{l, oneWidth, {Workers: 1, IntraOp: l.Tokens, Tokens: l.Tokens}} {
			steps, bulk := &load{callers: 1, cost: 10 * time.Millisecond, steady: true}, &load{callers: l.Tokens, cost: 2 * largeCall}
			play(t, limits, duration, steps, bulk)
			assert.InEpsilon(t, float64(l.Tokens)/2, steps.cores(0, duration), 0.1, "%+v", limits)
			assert.InEpsilon(t, float64(l.Tokens)/2, bulk.cores(0, duration), 0.1, "%+v", limits)
		}
	})
}

func TestASmallCallWaitsForOneCallOfASeatAtMost(t *testing.T) {
	onEachMachine(t, func(t *testing.T, l Limits) {
		for _, limits := range []Limits{l, {Workers: 1, IntraOp: l.Tokens, Tokens: l.Tokens}} {
			small := &load{callers: 1, cost: smallCall, pause: 20 * time.Millisecond}
			play(t, limits, 3*time.Second, small, &load{callers: 1, cost: largeCall, steady: true})
			assert.LessOrEqual(t, small.wait(100), longest, "%+v", limits)
		}
	})
}

// keepBusy makes calls from some callers until the time is up.
func keepBusy(t *testing.T, g *Gate, callers int, takes, until time.Duration) (wait func()) {
	var all sync.WaitGroup
	source, start := new(Source), time.Now()
	for range callers {
		all.Go(func() {
			for time.Since(start) < until {
				grant, err := g.Acquire(t.Context(), source, false)
				assert.NoError(t, err)
				time.Sleep(takes)
				g.Release(grant)
			}
		})
	}
	return all.Wait
}

func TestASeatKeepsItsCoreBetweenCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(Limits{Workers: 2, IntraOp: 1, Tokens: 2})
		defer keepBusy(t, g, 2, 150*time.Millisecond, 10*time.Second)()
		seat, source, steps := g.NewSeat(), new(Source), 0
		for start := time.Now(); time.Since(start) < 10*time.Second; steps++ {
			grant, err := g.Acquire(seat.Context(), source, false)
			require.NoError(t, err)
			time.Sleep(9 * time.Millisecond)
			g.Release(grant)
			time.Sleep(time.Millisecond)
		}
		seat.Leave()
		assert.Greater(t, steps, 900)
	})
}

func TestASeatThatIsAloneSeesNoOtherCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(Limits{Workers: 4, IntraOp: 1, Tokens: 4})
		wait := keepBusy(t, g, 8, 70*time.Millisecond, time.Second)
		synctest.Wait()
		seat, source := g.NewSeat(), new(Source)
		seat.Alone(func() {
			for range 2 {
				grant, err := g.Acquire(seat.Context(), source, false)
				require.NoError(t, err)
				time.Sleep(100 * time.Millisecond)
				running, queued := g.Load()
				assert.Equal(t, []int{1, 8}, []int{running, queued})
				g.Release(grant)
			}
		})
		running, _ := g.Load()
		assert.Equal(t, 4, running)
		wait()
		assert.Zero(t, g.schedule.sources+g.schedule.state.used)
	})
}
