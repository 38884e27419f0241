package scheduler

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/decode/state"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/native"
)

// anyRequest submits a text that fits a pool, with one of the policies.
func anyRequest(t *testing.T, s *Scheduler, r *rand.Rand, text []int, longest int) *caller {
	c, key := newCaller(t, text, 1+r.IntN(min(60, longest-len(text)+1))), []string{"", "a", "a", "b"}[r.IntN(4)]
	switch r.IntN(7) {
	case 3, 4:
		return c.submit(s, key, c.drafting(1+r.IntN(6), 2+r.IntN(20)))
	case 0:
		return c.submit(s, key, OneText(c.choose, c.guess(2+r.IntN(100))))
	case 1:
		kinds := s.network.Kinds()
		if kinds.SnapshotBytes() > 0 && LongestOf(3, len(text), kinds, s.pool.Limit(), longest) < len(text)+c.left {
			break
		}
		if s.pool.Limit() >= kinds.Bytes()*int64(state.PagesFor(len(text))+3*3) {
			return c.submit(s, key, c.search(3))
		}
	case 2:
		return c.submit(s, key, OneText(func(logits []float32) (int, bool, error) {
			time.Sleep(time.Duration(c.left) * leastPatience / 7)
			return c.choose(logits)
		}, nil))
	}
	return c.submit(s, key, OneText(c.choose, nil))
}

func TestAnyMixOfArrivalsAndCancellationsGivesEachItsOwnAnswerAndEveryPageBack(t *testing.T) {
	var finished, cached, kept, drafted int
	for seed := range uint64(72) {
		synctest.Test(t, func(t *testing.T) {
			r, g := rand.New(rand.NewPCG(seed, 0)), newGate(0)
			d := &digester{kinds: []state.Kinds{full, {{Bytes: 1, Window: 70}}, {{Bytes: 1}, {Bytes: 2, Window: 2}}, smallState, largeState}[seed/2%5]}
			bytes, texts := d.kinds.Need(1, 1)+int64(r.IntN(3)*r.IntN(40))*d.kinds.Bytes(), [][]int{{0}}
			longest := Longest(d.kinds, bytes, 1000)
			d.Unlucky = func() bool { return r.IntN(50) == 0 }
			rationed := new(ration)
			d.Refuse = func() error {
				// A job that has the engine to itself finds memory.
				if seed%4 == 0 && rationed.favoured == nil && r.IntN(20) == 0 {
					return []error{errInjected, native.ErrOutOfMemory}[seed/4%2]
				}
				return nil
			}
			draft := &digester{kinds: []state.Kinds{full, {{Bytes: 1, Window: 3}}, largeState}[r.IntN(3)]}
			draft.Unlucky, draft.Refuse = d.Unlucky, d.Refuse
			draft.before = func(context.Context, []Slice) error {
				drafted++
				return d.Refuse()
			}
			if seed%5 > 0 {
				d.draft = draft
			}
			var callers []*caller
			s := play(t, d, bytes, 60, g, func(s *Scheduler, number int, step []Slice) error {
				rationed = &s.ration
				var tokens, logits int
				for _, slice := range step {
					tokens, logits = tokens+len(slice.Tokens), logits+slice.Logits
				}
				assert.LessOrEqual(t, tokens, stepTokens)
				assert.LessOrEqual(t, logits, stepLogits+2*len(step)/3) // Forks may pass it for a while.
				for range r.IntN(4) * min(1, 60/number) {
					text := texts[r.IntN(len(texts))]
					text = slices.Clone(text[:1+r.IntN(len(text))])
					for range r.IntN(200) {
						text = append(text, r.IntN(3))
					}
					text = text[:min(len(text), longest)]
					texts, callers = append(texts, text), append(callers, anyRequest(t, s, r, text, longest))
				}
				if len(callers) > 0 && r.IntN(10) == 0 {
					callers[r.IntN(len(callers))].cancel()
				}
				return d.Refuse()
			})
			for _, c := range callers {
				<-c.Done
				if c.Err == nil {
					require.Zero(t, c.left)
					finished, cached, kept = finished+1, cached+c.Cached, kept+c.kept
				} else if !errors.Is(c.Err, errInjected) {
					require.ErrorIs(t, c.Err, context.Canceled, "seed %d", seed)
				}
			}
			stats := s.Stats()
			running, queued := g.Load()
			require.Zero(t, int(stats.Running+stats.Waiting+stats.BytesInUse)+running+queued)
			require.LessOrEqual(t, stats.Bytes, bytes)
			s.Close()
			require.Zero(t, d.Live+draft.Live+int(draft.lent.Load()))
		})
	}
	assert.Greater(t, finished, 1000)
	assert.Positive(t, cached)
	assert.Positive(t, kept)
	assert.Greater(t, drafted, 1000)
}

// atFirstStep plays a scheduler in made-up time. It calls begin at the first step, and then each at the later ones.
func atFirstStep(t *testing.T, pages int64, begin func(t *testing.T, s *Scheduler), each func(t *testing.T, s *Scheduler, number int)) (stats Stats) {
	synctest.Test(t, func(t *testing.T) {
		stats = play(t, new(digester), pages, 1, newGate(0), func(s *Scheduler, number int, _ []Slice) error {
			if number == 1 {
				begin(t, s)
			} else if each != nil {
				each(t, s, number)
			}
			return nil
		}).Stats()
	})
	return stats
}

func TestALongPromptHoldsUpNeitherAnAnswerNorAShortPrompt(t *testing.T) {
	var long, short *caller
	atFirstStep(t, 100, func(t *testing.T, s *Scheduler) {
		long, short = submit(t, s, "", make([]int, 3000), 1), submit(t, s, "", []int{1, 2, 3}, 50)
	}, func(t *testing.T, _ *Scheduler, number int) {
		if number == 7 {
			assert.Equal(t, []int{45, 1}, []int{short.left, long.left})
		}
	})
	assert.Zero(t, long.left)
}

func TestShortPromptsPassALongOneThatWaitsForPagesAndDoNotDelayIt(t *testing.T) {
	var long *caller
	shorts := map[int]*caller{}
	atFirstStep(t, 12, func(t *testing.T, s *Scheduler) {
		submit(t, s, "", make([]int, 3*page+1), 50) // It takes steps 2 to 51.
		long = submit(t, s, "", make([]int, 11*page), 1)
	}, func(t *testing.T, s *Scheduler, number int) {
		if number < 100 {
			shorts[number] = submit(t, s, "", []int{1}, 5)
		}
		if number > 8 && number <= 51 {
			assert.True(t, shorts[number-6].isDone(), "at step %d", number)
		}
		assert.Equal(t, number > 54, long.isDone(), "at step %d", number)
	})
	for _, short := range shorts {
		assert.Zero(t, short.left)
	}
}

func TestCallersWithOneKeyAndOneSystemPromptComputeItOnce(t *testing.T) {
	stats := atFirstStep(t, 30, func(t *testing.T, s *Scheduler) {
		for i := range 8 {
			submit(t, s, "key", append(make([]int, 1000), i+1), 20)
		}
	}, nil)
	assert.Less(t, stats.Tokens, int64(1000+8*(page+20)))
	assert.Less(t, stats.Steps, int64(30), "they fit the pool only by sharing, and run together")
}

// The steps are all that a caller can time.
func TestAnotherKeysTextChangesNoStep(t *testing.T) {
	secret := slices.Repeat([]int{1}, 700)
	steps := func(secretKey, probeKey string, probe []int) (sizes [][]int) {
		synctest.Test(t, func(t *testing.T) {
			play(t, new(digester), 100, 10, newGate(0), func(s *Scheduler, number int, step []Slice) error {
				if number == 1 {
					submit(t, s, secretKey, secret, 3)
				}
				if number == 1 || number == 9 { // while the secret runs, and after it
					submit(t, s, probeKey, probe, 1)
				}
				for _, slice := range step {
					sizes = append(sizes, []int{number, slice.Start, len(slice.Tokens)})
				}
				return nil
			})
		})
		return sizes
	}
	wrong := slices.Repeat([]int{2}, 700)
	for _, keys := range [][2]string{{"", ""}, {"a", ""}, {"", "a"}, {"a", "b"}} {
		assert.Equal(t, steps(keys[0], keys[1], wrong), steps(keys[0], keys[1], secret), keys)
	}
	assert.NotEqual(t, steps("a", "a", wrong), steps("a", "a", secret))
}

func TestARequestWithNoKeyFindsItsOwnPagesAndLeavesNone(t *testing.T) {
	stats := atFirstStep(t, 6, func(t *testing.T, s *Scheduler) {
		submit(t, s, "", make([]int, page), 10)
		submit(t, s, "", make([]int, 5*page-5), 5)
	}, nil)
	// The second is put aside when the first needs a page, and loses only its last.
	assert.Less(t, stats.Tokens, int64(7*page+20))
	assert.Zero(t, stats.Bytes)
}

func TestGuessesSaveStepsAndTheCallerLearnsHowManyWereKept(t *testing.T) {
	var c *caller
	stats := atFirstStep(t, 10, func(t *testing.T, s *Scheduler) {
		c = newCaller(t, make([]int, 9), 101)
		c.submit(s, "", OneText(c.choose, c.guess(10)))
	}, nil)
	assert.EqualValues(t, 1+1+10, stats.Steps)
	assert.Equal(t, 9*9, c.kept, "it is not told of the last step's")
}

func TestASlowChoiceHoldsUpNobodyAndQuickOnesShareSteps(t *testing.T) {
	var quick []*caller
	stats := atFirstStep(t, 100, func(t *testing.T, s *Scheduler) {
		for range 8 {
			c := newCaller(t, []int{1}, 50)
			quick = append(quick, c.submit(s, "", OneText(func(logits []float32) (int, bool, error) {
				time.Sleep(leastPatience / 2)
				return c.choose(logits)
			}, nil)))
		}
		slow := newCaller(t, []int{2}, 1)
		slow.submit(s, "", OneText(func(logits []float32) (int, bool, error) {
			time.Sleep(time.Minute)
			late := submit(t, s, "", []int{3}, 1)
			time.Sleep(time.Minute)
			for _, c := range append(quick, late) {
				assert.True(t, c.isDone())
			}
			return slow.choose(logits)
		}, nil))
	}, nil)
	assert.EqualValues(t, 1+50+1, stats.Steps)
}

func TestACancelledCallerHasLeftByTheNextStep(t *testing.T) {
	var c *caller
	atFirstStep(t, 100, func(t *testing.T, s *Scheduler) {
		c = submit(t, s, "", make([]int, 200), 1000)
		submit(t, s, "", []int{1}, 5)
	}, func(t *testing.T, s *Scheduler, number int) {
		switch number {
		case 3:
			assert.EqualValues(t, 5, s.Stats().BytesInUse)
			c.cancel()
		case 4:
			assert.EqualValues(t, 1, s.Stats().BytesInUse)
		}
	})
	assert.ErrorIs(t, c.Err, context.Canceled)
}

func TestAFullQueueAndAClosedSchedulerRefuse(t *testing.T) {
	s := play(t, new(digester), 1, 1, newGate(1), func(s *Scheduler, number int, _ []Slice) error {
		if number == 1 {
			submit(t, s, "", []int{1}, 1)
			_, err := s.Submit(t.Context(), Request{})
			assert.ErrorIs(t, err, gate.ErrBusy)
		}
		return nil
	})
	s.Close()
	_, err := s.Submit(t.Context(), Request{})
	assert.ErrorIs(t, err, ErrClosed)
}
