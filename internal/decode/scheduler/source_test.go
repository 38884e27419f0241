package scheduler

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/decode/state"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/testing/fakepages"
)

// marker is an encoder that writes a source's length at each of its places.
type marker struct {
	fakepages.Memory
	before func(sources []*SourcePages) error
}

func (*marker) Kinds() state.Kinds { return state.Kinds{{Bytes: 2}} }

func (m *marker) Encode(_ context.Context, sources []*SourcePages) error {
	for _, s := range sources {
		*fakepages.Place(s.Pages[0], full[0], 0, 0) = -1 // A pass that fails leaves its work half done.
	}
	if err := m.before(sources); err != nil {
		return err
	}
	for _, s := range sources {
		for i := range s.Length {
			*fakepages.Place(s.Pages[0], full[0], 0, i) = s.Length
		}
	}
	return nil
}

// checkSources expects each slice to attend to a whole source of the length that its Prompt names, if any.
func checkSources(t *testing.T, step []Slice) {
	var source *SourcePages
	for _, s := range step {
		if s.Source != nil {
			source = s.Source
		}
		for i := range s.Prompt {
			if !assert.Equal(t, s.Prompt, *fakepages.Place(source.Pages[0], full[0], 0, i)) {
				return
			}
		}
	}
}

func submitSource(t *testing.T, s *Scheduler, key string, length, count, width int) *caller {
	c := newCaller(t, []int{1}, count)
	r := Request{
		Tokens: []int{1}, Prompt: length, Source: &Source{Length: length}, Texts: width,
		CacheKey: key, Input: []byte{byte(length), byte(length >> 8)}, Next: OneText(c.choose, c.guess(5)),
	}
	if width > 1 {
		r.Next = c.search(width)
	}
	var ctx context.Context
	ctx, c.cancel = context.WithCancel(t.Context())
	var err error
	c.Job, err = s.Submit(ctx, r)
	assert.NoError(t, err)
	return c
}

func TestEachRequestAttendsToItsWholeSourceWhateverGoesWrong(t *testing.T) {
	var finished, cached, failures int
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			r, e := rand.New(rand.NewPCG(seed, 0)), new(marker)
			d, rationed := &digester{encoder: e}, new(ration)
			d.Unlucky = func() bool { return r.IntN(20) == 0 }
			d.Refuse = func() error {
				if seed%2 == 0 && rationed.favoured == nil && r.IntN(15) == 0 {
					failures++
					return []error{errInjected, native.ErrOutOfMemory}[seed/2%2]
				}
				return nil
			}
			e.Unlucky, e.Refuse, e.before = d.Unlucky, d.Refuse, func([]*SourcePages) error { return d.Refuse() }
			var callers []*caller
			bytes := int64(2*4 + 3*2 + r.IntN(3)*r.IntN(40))
			s := play(t, d, bytes, 30, newGate(0), func(s *Scheduler, number int, step []Slice) error {
				rationed = &s.ration
				checkSources(t, step)
				for range r.IntN(3) * min(1, 30/number) {
					callers = append(callers, submitSource(t, s, []string{"", "a"}[r.IntN(2)], 1+r.IntN(5)*50, 1+r.IntN(80), 1+r.IntN(2)*2))
				}
				if len(callers) > 0 && r.IntN(30) == 0 {
					callers[r.IntN(len(callers))].cancel()
				}
				return d.Refuse()
			})
			for _, c := range callers {
				if <-c.Done; c.Err == nil {
					require.Zero(t, c.left)
					finished, cached = finished+1, cached+c.Cached
				} else if !errors.Is(c.Err, errInjected) {
					require.ErrorIs(t, c.Err, context.Canceled, "seed %d", seed)
				}
			}
			require.Zero(t, s.Stats().BytesInUse)
			require.LessOrEqual(t, s.Stats().Bytes, bytes)
			s.Close()
			require.Zero(t, d.Live+e.Live)
		})
	}
	assert.Greater(t, finished, 200)
	assert.Positive(t, cached)
	assert.Positive(t, failures)
}

func TestShortSourcesWaitAFewStepsForCompanyOnlyWhileOthersQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const jobs = 80
		var passes, first int
		var callers []*caller
		e := &marker{before: func([]*SourcePages) error {
			passes++
			return nil
		}}
		s := play(t, &digester{encoder: e}, 1000, 0, newGate(0), func(s *Scheduler, number int, _ []Slice) error {
			for i := 0; number == 1 && i < jobs; i++ {
				callers = append(callers, submitSource(t, s, "", 5, 10+i%16, 4))
			}
			if number > 1 && first == 0 && callers[MostTexts/4].left < 10 {
				first = number
			}
			return nil
		})
		assert.LessOrEqual(t, first, 2+10+encodingPatience, "a source waits no longer than that")
		assert.LessOrEqual(t, passes, 2+int(s.Stats().Steps)/encodingPatience)
	})
}

func TestSourcesAreEncodedTogetherAndOnceAndTakeTurnsWithSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var passes []int // how many sources each had, and 0 for a step of the first request
		e := &marker{before: func(sources []*SourcePages) error {
			passes = append(passes, len(sources))
			return nil
		}}
		play(t, &digester{encoder: e}, 1000, 0, newGate(0), func(s *Scheduler, number int, step []Slice) error {
			switch {
			case number == 1:
				submitSource(t, s, "", 7, 6, 3)
			case step[0].Prompt == 7:
				passes = append(passes, 0)
				assert.False(t, slices.ContainsFunc(step[1:], func(s Slice) bool { return s.Prompt == 7 && s.Source != nil }), "beams read their source together")
			}
			for i := 0; number == 2 && i < 5; i++ {
				submitSource(t, s, "a", []int{500, 501, 500, 502, 3000}[i], 1, 1)
			}
			return nil
		})
		assert.Equal(t, []int{1, 0, 2, 0, 1, 0, 1, 0, 0, 0}, passes)
	})
}
