package scheduler

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/decode/state"
)

func TestSearchesHaveRoomForTheirTextsBeforeTheyFork(t *testing.T) {
	const searches, width, length = 40, 8, 5
	for _, pages := range []int64{3 * width, 1000} {
		most := 0
		s := play(t, &digester{}, pages, 0, newGate(2*searches), func(s *Scheduler, number int, step []Slice) error {
			for i := 0; i < searches && number == 1; i++ {
				c := newCaller(t, []int{i % 16}, length)
				_, err := s.Submit(t.Context(), Request{Tokens: slices.Clone(c.tokens), Texts: width, Next: c.search(width)})
				assert.NoError(t, err)
			}
			most = max(most, len(step))
			return nil
		})
		assert.Equal(t, min(MostTexts, int(pages)), most)
		assert.EqualValues(t, 1+searches*(1+(length-1)*width), s.Stats().Tokens, "nothing is computed twice")
	}
}

func TestTextsShareOnlyThePagesOfAPromptThatTheyAreSureToShare(t *testing.T) {
	const prompt = stepTokens + 10*page
	require.Equal(t, Longest(full, 30, 9999), LongestOf(1, prompt, full, 30, 9999))
	assert.Equal(t, 15*page, LongestOf(4, prompt, full, 30, 9999))
	assert.Equal(t, 7*page, LongestOf(4, 100, full, 30, 9999))
	windowed := state.Kinds{{Bytes: 1}, {Bytes: 1, Window: 100 * page}}
	assert.Equal(t, 7*page, LongestOf(4, prompt, windowed, 60, 9999))
}
