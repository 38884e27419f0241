package scheduler

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// noteSteps gives a meter steps that are 3% off, and of which one in twenty takes three times as long.
func noteSteps(m *meter, r *rand.Rand, count, texts, mostGuesses int, takes func(tokens float64) float64) {
	for range count {
		tokens := texts + r.IntN(1+r.IntN(1+mostGuesses))
		took := takes(float64(tokens)) * math.Exp(0.03*r.NormFloat64())
		if r.IntN(20) == 0 {
			took *= 3
		}
		m.noteStep(timing{texts, tokens, time.Duration(took * 1e9)})
	}
}

func TestAMeterLearnsWhereTokensBeginToCost(t *testing.T) {
	for name, takes := range map[string]func(float64) float64{
		"a slow CPU":    func(tokens float64) float64 { return max(1, tokens/6) },
		"a fast CPU":    func(tokens float64) float64 { return max(1, tokens/16) },
		"a small model": func(tokens float64) float64 { return 0.8 + 0.2*tokens },
	} {
		for seed := range uint64(10) {
			m := newMeter()
			noteSteps(&m, rand.New(rand.NewPCG(seed, 0)), 150, 1, 30, takes)
			for _, tokens := range []int{2, 4, 8, 16} {
				assert.InEpsilon(t, takes(float64(tokens)), m.time(tokens), 0.15, "%s, %d tokens", name, tokens)
			}
		}
	}
}

func TestCheapGuessesForOneCallerAreNotTakenToBeCheapForEight(t *testing.T) {
	takes := func(tokens float64) float64 { return max(1, tokens/6) }
	for seed := range uint64(10) {
		m, r := newMeter(), rand.New(rand.NewPCG(seed, 0))
		noteSteps(&m, r, 200, 1, 4, takes)
		assert.Less(t, m.time(4), 1.1)
		noteSteps(&m, r, 30, 8, 3, takes)
		assert.Greater(t, m.time(10)/m.time(8), 1.15, "it is 1.25")
	}
}
