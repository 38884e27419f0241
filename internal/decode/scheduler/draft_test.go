package scheduler

import (
	"context"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/native"
)

// drafting guesses so many tokens for each step from the draft's logits, which it checks. Every nth token of the text is guessed wrong.
func (c *caller) drafting(count, nth int) Policy {
	plain := OneText(c.choose, func(kept int) []int {
		c.kept += kept
		return nil
	})
	return func(outcomes []Outcome) ([]Move, error) {
		c.prices = outcomes[0].Prices
		moves, err := plain(outcomes)
		if len(moves) == 0 || c.left < 2 {
			return moves, err
		}
		text := slices.Clone(c.tokens)
		moves[0].Drafter = func(logits []float32, _ Prices) ([]int, bool) {
			assert.Equal(c.t, float32(digestOf(text)), logits[0])
			text = append(text, after(text))
			if len(text)%nth == 0 {
				text[len(text)-1] = 9
			}
			guesses := slices.Clone(text[len(c.tokens):])
			return guesses, len(guesses) < min(count, c.left-1)
		}
		return moves, nil
	}
}

// pair is a network and its draft, with the tokens of each one's steps.
type pair struct {
	*Scheduler
	network, draft *digester
	steps          [2][]int
}

func newPair(pages int64) *pair {
	p := &pair{network: &digester{kinds: full}, draft: &digester{kinds: full}}
	for i, d := range []*digester{p.network, p.draft} {
		d.before = func(_ context.Context, step []Slice) error {
			p.steps[i] = append(p.steps[i], tokensOf(step))
			return nil
		}
	}
	p.Scheduler = New(Networks{Main: p.network, Draft: p.draft}, pages, newGate(0))
	return p
}

// answer runs a request to its end.
func (p *pair) answer(t *testing.T, key string, prompt, count int) *caller {
	c := newCaller(t, make([]int, prompt), count)
	<-c.submit(p.Scheduler, key, c.drafting(4, math.MaxInt)).Done
	return c
}

func TestADraftComputesEachTokenOnceAndLeavesNoPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(10)
		require.NoError(t, p.answer(t, "", 10, 11).Err)
		assert.Equal(t, [2][]int{{10, 5, 5}, {11, 1, 1, 1, 2, 1, 1, 1}}, p.steps)
		assert.Equal(t, Stats{Steps: 3, Tokens: 20}, p.Stats())
	})
}

func TestADraftCatchesUpBetweenStepsAndKeepsItsPrefixForTheKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(100)
		p.answer(t, "a", 2*stepTokens+10, 5)
		assert.Equal(t, [2][]int{{stepTokens, stepTokens, 10, 1, 1, 2}, {stepTokens, stepTokens, 13}}, p.steps)
		for key, want := range map[string]int{"a": 1, "b": stepTokens} {
			p.steps[1] = nil
			p.answer(t, key, 2*stepTokens+10, 3)
			assert.Equal(t, []int{want}, p.steps[1], key)
		}
	})
}

func TestADraftGivesWayToTheTextThatItServes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(2)
		c := p.answer(t, "", 10, 2*page-10)
		require.NoError(t, c.Err)
		assert.Zero(t, c.left)
		assert.Greater(t, c.kept, page/2)
		assert.True(t, math.IsInf(c.prices.Draft, 1))
		assert.EqualValues(t, 2*page-1, p.Stats().Tokens, "nothing is computed twice")
	})
}

func TestADraftsLackOfMemoryFailsNobodyAndItsOtherErrorsDo(t *testing.T) {
	for failure, want := range map[error]error{native.ErrOutOfMemory: nil, errInjected: errInjected} {
		synctest.Test(t, func(t *testing.T) {
			p, tries := newPair(10), 0
			p.draft.before = func(context.Context, []Slice) error {
				tries++
				return failure
			}
			assert.ErrorIs(t, p.answer(t, "", 10, 30).Err, want)
			assert.Equal(t, 1, tries)
			assert.Zero(t, p.Stats().Bytes)
		})
	}
}

func TestPricesFollowTheTimeThatStepsTake(t *testing.T) {
	const row, draft = 0.2, 0.3
	prices := func(callers int) (seen Prices) {
		synctest.Test(t, func(t *testing.T) {
			p, steps := newPair(100), 0
			for d, fixed := range map[*digester]float64{p.network: 1, p.draft: draft} {
				d.before = func(_ context.Context, step []Slice) error {
					steps++
					if steps%19 == 0 { // Another process had the cores.
						time.Sleep(time.Minute)
					}
					time.Sleep(time.Duration(fixed * (1 + row*float64(tokensOf(step))) * float64(time.Second)))
					return nil
				}
			}
			first := newCaller(t, []int{1}, 100)
			first.submit(p.Scheduler, "", func(outcomes []Outcome) ([]Move, error) {
				return first.drafting(1+first.left%4, 2+first.left%5)(outcomes)
			})
			for range callers - 1 {
				submit(t, p.Scheduler, "", []int{2}, 100)
			}
			p.Close()
			seen = first.prices
		})
		return seen
	}
	alone, crowded := prices(1), prices(8)
	assert.InEpsilon(t, row/(1+row), alone.Guesses[1], 0.25)
	assert.InEpsilon(t, draft, alone.Draft, 0.1)
	assert.InEpsilon(t, 8*row/(1+8*row), crowded.Guesses[0], 0.25)
	assert.Equal(t, []int{63, 7}, []int{len(alone.Guesses), len(crowded.Guesses)})
}
