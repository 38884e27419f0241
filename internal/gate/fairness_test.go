package gate

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const (
	smallCall = 10 * time.Microsecond
	largeCall = 68 * time.Millisecond
	// longest is the most that a large call can take, with the small calls that queued behind it.
	longest = largeCall*11/10 + time.Millisecond
)

func onEachMachine(t *testing.T, test func(t *testing.T, l Limits)) {
	for _, n := range []int{2, 64} {
		t.Run(fmt.Sprint(n, " cores"), func(t *testing.T) { test(t, Limits{Workers: n, IntraOp: n, Tokens: n}) })
	}
}

// crowd has enough callers to keep every core busy eight times over.
func crowd(l Limits, cost time.Duration) *load { return &load{callers: 8 * l.Tokens, cost: cost} }

func TestASmallCallWaitsForOneLargeCallAtMost(t *testing.T) {
	onEachMachine(t, func(t *testing.T, l Limits) {
		for _, limits := range []Limits{l, {Workers: 1, IntraOp: l.Tokens, Tokens: l.Tokens}, {Workers: l.Tokens, IntraOp: 1, Tokens: l.Tokens}} {
			for _, callers := range []int{1, 4, 32} {
				small := &load{callers: callers, cost: smallCall, pause: 20 * time.Millisecond}
				play(t, limits, 3*time.Second, small, crowd(l, largeCall))
				assert.LessOrEqual(t, small.wait(100), longest, "%d callers, %+v", callers, limits)
			}
		}
	})
}

func TestManyModelsDoNotAddUpForASmallCall(t *testing.T) {
	onEachMachine(t, func(t *testing.T, l Limits) {
		small := &load{callers: 8, cost: smallCall, pause: 20 * time.Millisecond}
		loads := []*load{small, crowd(l, 5*time.Millisecond)}
		for range 16 {
			loads = append(loads, &load{callers: l.Tokens / 2, cost: largeCall})
		}
		play(t, l, 5*time.Second, loads...)
		assert.LessOrEqual(t, small.wait(99), longest)
	})
}

func TestBusySourcesShareTheCoresEqually(t *testing.T) {
	onEachMachine(t, func(t *testing.T, l Limits) {
		duration := 16 * time.Second / time.Duration(min(l.Tokens, 16))
		varied := crowd(l, time.Millisecond)
		varied.rare = largeCall
		loads := []*load{crowd(l, 300*time.Microsecond), crowd(l, 5*time.Millisecond), crowd(l, largeCall), varied}
		loads[1].callers *= 4 // More callers win no more.
		play(t, l, duration, loads...)
		for i, load := range loads {
			assert.InEpsilon(t, float64(l.Tokens)/4, load.cores(0, duration), 0.1, "load %d", i)
		}
	})
}

func TestAFloodOfSmallCallsStarvesNobody(t *testing.T) {
	onEachMachine(t, func(t *testing.T, l Limits) {
		// The calls grow with the machine, to keep their number down.
		flood, lone := crowd(l, smallCall*time.Duration(l.Tokens)), &load{callers: 1, cost: largeCall}
		large := crowd(l, largeCall)
		play(t, l, time.Second, flood, large, lone)
		assert.Greater(t, large.cores(0, time.Second), 0.3*float64(l.Tokens))
		assert.LessOrEqual(t, flood.wait(99), longest)
		assert.LessOrEqual(t, lone.wait(100), 2*longest)
	})
}

func TestALatecomerGetsItsShareAndNoMore(t *testing.T) {
	const late, end = 5 * time.Second, 7 * time.Second
	onEachMachine(t, func(t *testing.T, l Limits) {
		unknown, rested := crowd(l, largeCall), crowd(l, largeCall)
		unknown.from, rested.resting = late, late
		for name, comer := range map[string]*load{"never called": unknown, "rested": rested} {
			small := &load{callers: 4, cost: smallCall, pause: 20 * time.Millisecond}
			play(t, l, end, comer, small, crowd(l, largeCall))
			assert.InEpsilon(t, float64(l.Tokens)/2, comer.cores(late, end), 0.1, name)
			assert.LessOrEqual(t, small.wait(100), longest, name)
		}
	})
}

func TestCoresThatNobodyWantedLeaveNoDebt(t *testing.T) {
	onEachMachine(t, func(t *testing.T, l Limits) {
		early := &load{callers: 1, cost: 10 * time.Second, resting: 21 * time.Second}
		others := crowd(l, largeCall)
		others.from = early.resting - 2*largeCall
		play(t, l, early.resting+time.Second, early, others)
		assert.LessOrEqual(t, early.wait(100), longest)
	})
}

func TestAWrongEstimateEarnsLittleCredit(t *testing.T) {
	a := account{typical: 1000 * horizon}
	paid := a.estimate()
	a, level := a.charged(0)
	a, level = a.charged(level)
	assert.Equal(t, level-horizon, a.settled(level, paid, 1).settled(level, paid, 1).used)
}

func TestCallsThatLeaveCostTheirSourceNothing(t *testing.T) {
	onEachMachine(t, func(t *testing.T, l Limits) {
		const duration = 3 * time.Second
		impatient := crowd(l, largeCall)
		impatient.patience = largeCall / 2
		play(t, l, duration, impatient, crowd(l, largeCall))
		assert.Greater(t, impatient.left, len(impatient.calls))
		assert.InEpsilon(t, float64(l.Tokens)/2, impatient.cores(0, duration), 0.1)
	})
}

func TestAWideCallIsNotStarvedByNarrowOnes(t *testing.T) {
	t.Run("by default it takes the cores that are free", func(t *testing.T) {
		wide := &load{callers: 1, cost: largeCall}
		play(t, adaptive, time.Second, wide, &load{callers: 3, cost: 100 * time.Microsecond})
		assert.Zero(t, wide.wait(100))
		assert.Greater(t, wide.cores(0, time.Second), 15.0)
	})
	t.Run("a fixed width is kept", func(t *testing.T) {
		l := Limits{Workers: 4, IntraOp: 16, Tokens: cores}
		wide := crowd(l, largeCall)
		play(t, l, time.Second, wide, crowd(l, 150*time.Microsecond))
		assert.InEpsilon(t, cores/2, wide.cores(0, time.Second), 0.1)
		for _, c := range wide.calls {
			assert.Equal(t, 16, c.threads)
		}
	})
}
