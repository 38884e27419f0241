package gate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const cores = 64

var (
	adaptive   = Limits{Workers: cores, IntraOp: cores, Tokens: cores}
	latency    = Limits{Workers: 1, IntraOp: cores, Tokens: cores}
	throughput = Limits{Workers: cores, IntraOp: 1, Tokens: cores}
)

// simulate runs callers in a loop, with a short pause between calls, on a model
// that is a tenth serial. It returns calls per unit of time, where a call on one
// thread takes about 1, and how many calls got each number of tokens.
func simulate(t *testing.T, l Limits, s state, callers int) (float64, map[int]int, state) {
	type event struct {
		at     float64
		tokens int // 0 for an arrival
	}
	random := rand.New(rand.NewPCG(1, 2))
	var events []event
	add := func(e event) {
		i, _ := slices.BinarySearchFunc(events, e.at, func(e event, at float64) int { return int(1e9 * (e.at - at)) })
		events = slices.Insert(events, i, e)
	}
	for range callers {
		add(event{at: random.Float64() / 100})
	}
	const duration = 200
	done, widths, running := 0, map[int]int{}, map[int]int{}
	for len(events) > 0 {
		e := events[0]
		events = events[1:]
		if e.tokens == 0 {
			s.queued++
		} else {
			s.running--
			s.used -= e.tokens
			running[e.tokens]--
			if e.at < duration {
				done++
				add(event{at: e.at + random.Float64()/100})
			}
		}
		for s.queued > 0 {
			var tokens int
			if tokens, s = admit(l, s, false); tokens == 0 {
				break
			}
			require.True(t, s.used <= l.Tokens && s.running <= l.Workers && tokens <= l.IntraOp)
			for other, calls := range running {
				require.False(t, l.OneWidth && calls > 0 && min(other, tokens) > 1 && other != tokens, "%d beside %d", tokens, other)
			}
			running[tokens]++
			widths[tokens]++
			add(event{e.at + (0.1+0.9/float64(tokens))*(0.9+random.Float64()/5), tokens})
		}
	}
	return float64(done) / duration, widths, s
}

func TestTheDefaultKeepsUpWithTheBestFixedConfig(t *testing.T) {
	for _, callers := range []int{1, 2, 3, 8, 20, 33, 63, 64, 256} {
		t.Run(fmt.Sprint(callers), func(t *testing.T) {
			workers := min(callers, cores)
			got, _, _ := simulate(t, adaptive, state{}, callers)
			for _, fixed := range []Limits{latency, throughput, {Workers: workers, IntraOp: cores / workers, Tokens: cores}} {
				best, _, _ := simulate(t, fixed, state{}, callers)
				assert.GreaterOrEqual(t, got, 0.9*best, "%+v", fixed)
			}
		})
	}
}

func TestOneWidthAtATimeCostsLittle(t *testing.T) {
	one := adaptive
	one.OneWidth = true
	for _, callers := range []int{1, 2, 3, 8, 20, 33, 64, 256} {
		for _, peak := range []int{0, 5, 256} { // what an earlier load left
			free, _, _ := simulate(t, adaptive, state{peak: peak}, callers)
			got, _, after := simulate(t, one, state{peak: peak}, callers)
			assert.GreaterOrEqual(t, got, 0.9*free, "%d callers after %d", callers, peak)
			assert.Zero(t, after.queued)
		}
	}
}

func TestALoneCallerSoonGetsEveryCoreAfterABurst(t *testing.T) {
	_, _, after := simulate(t, adaptive, state{}, 256)
	_, widths, _ := simulate(t, adaptive, after, 1)
	for tokens, calls := range widths {
		if tokens < cores {
			assert.LessOrEqual(t, calls, peakLifetime)
		}
	}
	assert.Greater(t, widths[cores], 1000)
}

func TestAConfigThatFitsAlwaysGetsItsThreads(t *testing.T) {
	fixed := Limits{Workers: 10, IntraOp: 6, Tokens: cores}
	for _, callers := range []int{1, 10, 256} {
		_, widths, _ := simulate(t, fixed, state{}, callers)
		assert.Len(t, widths, 1)
		assert.Positive(t, widths[6])
	}
	tokens, _ := admit(fixed, state{queued: 1}, true)
	assert.Equal(t, 6, tokens)
	tokens, _ = admit(adaptive, state{queued: 1}, true)
	assert.Equal(t, 1, tokens)
}
