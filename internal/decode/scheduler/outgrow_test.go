package scheduler

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestATextThatOutgrowsItsStateIsComputedAgainAndSharesOnlyWithLongOnes(t *testing.T) {
	const short = 100
	for _, key := range []string{"", "key"} {
		var callers []*caller
		var starts []int // of the first slices of long texts
		lengths := map[int]int{1: 90, 100: 101, 200: 95}
		s := play(t, new(digester), 100, 200, newGate(0), func(s *Scheduler, number int, step []Slice) error {
			if length := lengths[number]; length > 0 {
				c := newCaller(t, make([]int, length), 111-length)
				r := Request{Tokens: slices.Clone(c.tokens), Prompt: length, ShortText: short, CacheKey: key, Next: OneText(c.choose, c.guess(1000))}
				var err error
				c.Job, err = s.Submit(t.Context(), r)
				assert.NoError(t, err)
				callers = append(callers, c)
			}
			for _, slice := range step {
				assert.Equal(t, slice.Prompt > short, slice.Start+len(slice.Tokens) > short, "all of a slice is short or long")
				if slice.Prompt > short && slice.Start < short {
					starts = append(starts, slice.Start)
				}
			}
			return nil
		})
		if key == "" {
			assert.Equal(t, []int{0, 0, 0}, starts)
			assert.Zero(t, s.Stats().Bytes)
		} else if assert.Len(t, starts, 3) {
			assert.Zero(t, starts[0])
			assert.GreaterOrEqual(t, min(starts[1], starts[2], callers[2].Cached), 90)
		}
	}
}
