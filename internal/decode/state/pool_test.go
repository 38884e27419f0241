package state_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/decode/state"
)

const size = state.PageTokens

var errNoMemory = errors.New("no memory")

// memory holds, in place of each token's key, a digest of the text up to it.
type memory struct {
	pages [][size]int
	fails func() bool
}

func (m *memory) Grow() error {
	if m.fails != nil && m.fails() {
		return errNoMemory
	}
	m.pages = append(m.pages, [size]int{})
	return nil
}

func (m *memory) Copy(to, from int) { m.pages[to] = m.pages[from] }

// compute checks what a text holds, and adds tokens up to the end of those given.
func (m *memory) compute(t *testing.T, text *state.Text, tokens []int) {
	pages, digest := text.Pages(len(tokens)), 1
	for i, token := range tokens {
		digest = digest*1000003 + token
		if place := &m.pages[pages[i/size]][i%size]; i >= text.Len() {
			*place = digest
		} else if *place != digest {
			require.Fail(t, "a page holds another text", "at token %d", i)
		}
	}
	text.Append(tokens[text.Len():])
}

func count(from, length int) (tokens []int) {
	for i := range length {
		tokens = append(tokens, from+i)
	}
	return tokens
}

// pass computes a text and closes it. It returns how much was found.
func (m *memory) pass(t *testing.T, pool *state.Pool, tokens []int) int {
	text, err := pool.Open(tokens, len(tokens))
	require.NoError(t, err)
	defer text.Close()
	found := text.Len()
	m.compute(t, text, tokens)
	return found
}

func TestATextStartsWhereItDiffersFromAnEarlierOne(t *testing.T) {
	for _, shared := range []int{0, 1, size - 1, size, size + 1, 2*size + 10} {
		m := new(memory)
		pool, first := state.NewPool(8, m), count(0, 2*size+10)
		assert.Zero(t, m.pass(t, pool, first))
		assert.Equal(t, shared, m.pass(t, pool, slices.Concat(first[:shared], count(1000, 5))))
		assert.Equal(t, len(first), m.pass(t, pool, first), "the first is still whole")
	}
}

func TestAGrowingChatTakesNoMorePagesThanItsLength(t *testing.T) {
	m := new(memory)
	pool := state.NewPool(100, m)
	for turn := range 20 {
		assert.Equal(t, 10*turn, m.pass(t, pool, count(0, 10*turn+10)))
	}
	assert.Len(t, m.pages, state.PagesFor(200))
}

func TestTheTextThatWasUsedLongestAgoGoesFirstFromItsEnd(t *testing.T) {
	m := new(memory)
	pool, old, recent := state.NewPool(4, m), count(0, 2*size), count(1000, 2*size)
	for _, tokens := range [][]int{recent, old, recent, count(2000, 1)} {
		m.pass(t, pool, tokens)
	}
	assert.Equal(t, 2*size, m.pass(t, pool, recent))
	assert.Equal(t, size, m.pass(t, pool, old))
}

func TestAnyMixOfTextsKeepsItsOwnContentsAndGivesEveryPageBack(t *testing.T) {
	type open struct {
		*state.Text
		tokens []int
	}
	var found, refused int
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		limit, m := 1+r.IntN(12), &memory{fails: func() bool { return seed%3 == 0 && r.IntN(3) == 0 }}
		pool, seen := state.NewPool(limit, m), [][]int{{}}
		var texts []*open
		longer := func(tokens []int) []int {
			tokens = slices.Clone(tokens)
			for range r.IntN(2 * size) {
				tokens = append(tokens, r.IntN(2))
			}
			return tokens
		}
		mayFail := func(err error, pages int) bool {
			if _, inUse := pool.Pages(); err != nil && !errors.Is(err, errNoMemory) {
				require.ErrorIs(t, err, state.ErrFull)
				require.Greater(t, inUse+pages, limit, "there was room")
				refused++
			}
			return err != nil
		}
		for range 300 {
			i := r.IntN(len(texts) + 1)
			switch {
			case i == len(texts):
				earlier := seen[len(seen)-1-r.IntN(min(len(seen), 4))]
				tokens := longer(earlier[:min(len(earlier), r.IntN(2*len(earlier)+1))])
				if text, err := pool.Open(tokens, len(tokens)); !mayFail(err, state.PagesFor(len(tokens))) {
					found += text.Len()
					texts = append(texts, &open{text, tokens})
				}
			case r.IntN(3) == 0:
				texts[i].Close()
				texts = slices.Delete(texts, i, i+1)
			case texts[i].Len() < len(texts[i].tokens):
				text := texts[i]
				m.compute(t, text.Text, text.tokens[:min(len(text.tokens), text.Len()+r.IntN(2*size))])
				seen = append(seen, text.tokens)
			default:
				if tokens := longer(texts[i].tokens); !mayFail(texts[i].Reserve(len(tokens)), 1) {
					texts[i].tokens = tokens
				}
			}
			for _, text := range texts {
				m.compute(t, text.Text, text.tokens[:text.Len()])
			}
		}
		for _, text := range texts {
			text.Close()
		}
		made, inUse := pool.Pages()
		require.Zero(t, inUse)
		require.Len(t, m.pages, made)
		require.LessOrEqual(t, made, limit)
		m.fails = nil
		m.pass(t, pool, count(2, limit*size))
	}
	assert.Positive(t, found)
	assert.Positive(t, refused)
}
