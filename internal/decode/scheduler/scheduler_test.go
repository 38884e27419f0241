package scheduler

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/decode/state"
	"github.com/ndtorch/ndtorch/internal/gate"
)

const page = state.PageTokens

var errInjected = errors.New("injected")

// digester is a network whose one logit is a digest of every token that its pages hold for a text.
type digester struct {
	pages [][page]int
	// before runs at the start of each step, on the scheduler's goroutine, so what it does is repeatable.
	before func(step []Slice) error
	grows  func() error
}

func digest(before, token int) int { return (before*31 + token + 1) % 100003 }

func (d *digester) Grow() (err error) {
	if d.grows != nil {
		err = d.grows()
	}
	if err == nil {
		d.pages = append(d.pages, [page]int{})
	}
	return err
}

func (d *digester) Copy(to, from int) { d.pages[to] = d.pages[from] }

func (d *digester) Step(step []Slice, use func([][]float32)) error {
	if err := d.before(step); err != nil {
		return err
	}
	var logits [][]float32
	for _, s := range step {
		sum, end := 0, s.Start+len(s.Tokens)
		for i := range end {
			place := &d.pages[s.Pages[i/page]][i%page]
			if i >= s.Start {
				*place = s.Tokens[i-s.Start]
			}
			if sum = digest(sum, *place); i >= end-s.Logits {
				logits = append(logits, []float32{float32(sum)})
			}
		}
	}
	use(logits)
	return nil
}

// caller wants some logits from a token on.
type caller struct {
	*Job
	cancel    func()
	want, got []int
}

func submit(t *testing.T, s *Scheduler, tokens []int, first, count int) *caller {
	c := new(caller)
	for i, sum := 0, 0; len(c.want) < count; i++ {
		token := sum % 3
		if i < len(tokens) {
			token = tokens[i]
		}
		if sum = digest(sum, token); i >= first {
			c.want = append(c.want, sum)
		}
	}
	var ctx context.Context
	ctx, c.cancel = context.WithCancel(t.Context())
	job, err := s.Submit(ctx, Request{slices.Clone(tokens), first, func(logits []float32) (int, bool, error) {
		c.got = append(c.got, int(logits[0]))
		return int(logits[0]) % 3, len(c.got) < count, nil
	}})
	assert.NoError(t, err)
	c.Job = job
	return c
}

func newGate(queued int) *gate.Gate {
	return gate.New(gate.Limits{Workers: 1, IntraOp: 1, Tokens: 1, MaxQueued: queued})
}

// play calls script at each of the first steps of a scheduler, which it keeps running that long, and waits for all to end.
func play(t *testing.T, d *digester, pages, steps int, g *gate.Gate, script func(s *Scheduler, number int, step []Slice) error) *Scheduler {
	s, number := New(d, pages, g), 0
	d.before = func(step []Slice) error {
		if number++; number < steps {
			defer submit(t, s, []int{-1}, 0, 1)
		}
		return script(s, number, step)
	}
	submit(t, s, []int{-1}, 0, 1)
	s.loop.Wait()
	return s
}

func TestAnyMixOfArrivalsAndCancellationsGivesEachItsOwnAnswerAndEveryPageBack(t *testing.T) {
	var finished, cached int
	for seed := range uint64(40) {
		r, g := rand.New(rand.NewPCG(seed, 0)), newGate(0)
		pages, texts := 1+r.IntN(3)*r.IntN(40), [][]int{{0}}
		faulty := func() error {
			if seed%4 == 0 && r.IntN(20) == 0 {
				return errInjected
			}
			return nil
		}
		var callers []*caller
		s := play(t, &digester{grows: faulty}, pages, 60, g, func(s *Scheduler, number int, step []Slice) error {
			var tokens, logits int
			for _, slice := range step {
				tokens, logits = tokens+len(slice.Tokens), logits+slice.Logits
			}
			assert.LessOrEqual(t, tokens, stepTokens)
			assert.LessOrEqual(t, logits, stepLogits)
			for range r.IntN(4) * min(1, 60/number) {
				text := texts[r.IntN(len(texts))]
				text = slices.Clone(text[:1+r.IntN(len(text))])
				for range r.IntN(200) {
					text = append(text, r.IntN(3))
				}
				text = text[:min(len(text), pages*page)]
				texts = append(texts, text)
				if r.IntN(5) == 0 {
					callers = append(callers, submit(t, s, text, 0, len(text)))
				} else {
					callers = append(callers, submit(t, s, text, len(text)-1, 1+r.IntN(min(100, pages*page-len(text)+1))))
				}
			}
			if len(callers) > 0 && r.IntN(10) == 0 {
				callers[r.IntN(len(callers))].cancel()
			}
			return faulty()
		})
		for _, c := range callers {
			<-c.Done
			require.True(t, slices.Equal(c.want[:len(c.got)], c.got), "seed %d", seed)
			if c.Err == nil {
				require.Len(t, c.got, len(c.want))
				finished, cached = finished+1, cached+c.Cached
			} else if !errors.Is(c.Err, errInjected) {
				require.ErrorIs(t, c.Err, context.Canceled)
			}
		}
		stats := s.Stats()
		_, queued := g.Load()
		require.Zero(t, int(stats.Running+stats.Waiting)+stats.PagesInUse+queued)
		require.LessOrEqual(t, stats.Pages, pages)
	}
	assert.Greater(t, finished, 1000)
	assert.Positive(t, cached)
}

func TestALongPromptHoldsUpNeitherAnAnswerNorAShortPrompt(t *testing.T) {
	var long, short *caller
	play(t, new(digester), 100, 1, newGate(0), func(s *Scheduler, number int, _ []Slice) error {
		switch number {
		case 1:
			long, short = submit(t, s, make([]int, 3000), 2999, 1), submit(t, s, []int{1, 2, 3}, 2, 50)
		case 7:
			assert.Len(t, short.got, 5)
			assert.Empty(t, long.got)
		}
		return nil
	})
	assert.Equal(t, long.want, long.got)
}

func TestCallersWithOneSystemPromptComputeItOnce(t *testing.T) {
	s := play(t, new(digester), 100, 1, newGate(0), func(s *Scheduler, number int, _ []Slice) error {
		for i := range 8 * (1 / number) {
			submit(t, s, append(make([]int, 1000), i+1), 1000, 1)
		}
		return nil
	})
	assert.Less(t, s.Stats().Tokens, int64(1000+8*page))
}

func TestACancelledCallerHasLeftByTheNextStep(t *testing.T) {
	var c *caller
	play(t, new(digester), 100, 4, newGate(0), func(s *Scheduler, number int, _ []Slice) error {
		switch number {
		case 1:
			c = submit(t, s, make([]int, 200), 199, 1000)
		case 3:
			assert.Equal(t, 5, s.Stats().PagesInUse)
			c.cancel()
		case 4:
			assert.Equal(t, 1, s.Stats().PagesInUse)
		}
		return nil
	})
	assert.ErrorIs(t, c.Err, context.Canceled)
}

func TestAFullQueueAndAClosedSchedulerRefuse(t *testing.T) {
	s := play(t, new(digester), 1, 1, newGate(1), func(s *Scheduler, number int, _ []Slice) error {
		if number == 1 {
			submit(t, s, []int{1}, 0, 1)
			_, err := s.Submit(t.Context(), Request{})
			assert.ErrorIs(t, err, gate.ErrBusy)
		}
		return nil
	})
	s.Close()
	_, err := s.Submit(t.Context(), Request{})
	assert.ErrorIs(t, err, ErrClosed)
}
