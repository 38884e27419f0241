package state_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/decode/state"
	"github.com/ndtorch/ndtorch/internal/testing/fakepages"
)

const size = state.PageTokens

var (
	errNoMemory = errors.New("no memory")

	alice    = state.NewKey("alice", nil)
	full     = state.Kinds{{Bytes: 1}}
	windowed = state.Kinds{{Bytes: 1, Window: 100}}
	mixed    = state.Kinds{{Bytes: 1}, {Bytes: 3, Window: 100}}
)

// bench is a pool whose pages hold, in place of each token's key, a digest of the text up to it.
type bench struct {
	*state.Pool
	t      *testing.T
	kinds  state.Kinds
	memory *fakepages.Memory
	salt   int // stands for the key
	// foresee, unless nil, follows each Reserve.
	foresee func(*state.Text)
}

func newBench(t *testing.T, kinds state.Kinds, limit int64) *bench {
	memory := new(fakepages.Memory)
	return &bench{Pool: state.NewPool(kinds, limit, memory), t: t, kinds: kinds, memory: memory}
}

// compute checks all that a text's next token sees, and adds tokens up to the end of those given.
func (b *bench) compute(text *state.Text, tokens []int) error {
	if len(tokens) > text.Len() {
		if err := text.Reserve(len(tokens)); err != nil {
			return err
		}
		if b.foresee != nil {
			b.foresee(text)
		}
	}
	if b.kinds.SnapshotBytes() > 0 {
		digests := []int{b.salt}
		for _, token := range tokens {
			digests = append(digests, digests[len(digests)-1]*1000003+token+1)
		}
		require.True(b.t, fakepages.Carry(text.Snapshots(), text.Len(), digests[text.Len():]), "a snapshot is another text's")
	}
	for k, pages := range text.Pages(len(tokens)) {
		kind, digest := b.kinds[k], b.salt+k
		for i, token := range tokens {
			digest = digest*1000003 + token + 1
			if i >= text.Len() {
				*fakepages.Place(pages, kind, text.Len(), i) = digest
			} else if i >= fakepages.Oldest(kind, text.Len()) && *fakepages.Place(pages, kind, text.Len(), i) != digest {
				require.Fail(b.t, "a page holds another text", "at token %d", i)
			}
		}
	}
	text.Append(tokens[text.Len():])
	return nil
}

// pass computes a text, a page at a time, and closes it. It returns how much was found.
func (b *bench) pass(key state.Key, tokens []int) int {
	text := b.Open(key, tokens)
	defer text.Close()
	found := text.Len()
	for more := true; more; more = text.Len() < len(tokens) {
		require.NoError(b.t, b.compute(text, tokens[:min(len(tokens), text.Len()+size)]))
		require.LessOrEqual(b.t, b.Held(text), b.kinds.Need(len(tokens), size))
		text.Settle()
	}
	return found
}

func count(from, length int) (tokens []int) {
	for i := range length {
		tokens = append(tokens, from+i)
	}
	return tokens
}

func TestATextStartsWhereItDiffersFromAnEarlierOne(t *testing.T) {
	for _, kinds := range []state.Kinds{full, windowed, mixed} {
		for _, shared := range []int{0, 1, size - 1, size, size + 1, 4*size + 10} {
			b, first := newBench(t, kinds, 100), count(0, 4*size+10)
			assert.Zero(t, b.pass(alice, first))
			assert.Equal(t, shared, b.pass(alice, slices.Concat(first[:shared], count(1000, 5))))
			assert.Equal(t, len(first), b.pass(alice, first), "the first is still whole")
		}
	}
}

func TestOnlyTheSameCallerWithTheSameInputFindsAText(t *testing.T) {
	b, tokens, private := newBench(t, full, 100), count(0, 100), state.NewKey("", nil)
	keys := []state.Key{alice, state.NewKey("bob", nil), state.NewKey("alice", []byte("x")), state.NewKey("alicex", nil), private, state.NewKey("", nil)}
	for _, found := range []int{0, 100} {
		for _, key := range keys {
			assert.Equal(t, found, b.pass(key, tokens))
		}
	}
	b.Forget(private)
	assert.Zero(t, b.pass(private, tokens[:size]))
	assert.Equal(t, 2*len(keys), b.memory.Live, "its pages serve the next text")
	b.Forget(private)
	b.FreeBlank()
	assert.Equal(t, 2*(len(keys)-1), b.memory.Live)
}

func TestAGrowingChatTakesNoMorePagesThanItsLength(t *testing.T) {
	b := newBench(t, full, 100)
	for turn := range 20 {
		assert.Equal(t, 10*turn, b.pass(alice, count(0, 10*turn+10)))
	}
	assert.Equal(t, state.PagesFor(200), b.memory.Live)
}

func TestAChatFarLongerThanThePoolGoesOnFromItsWindow(t *testing.T) {
	b := newBench(t, windowed, windowed.Need(1<<20, size))
	for turn := range 20 {
		assert.Equal(t, 150*turn, b.pass(alice, count(0, 150*turn+150)))
	}
	assert.Zero(t, b.pass(alice, count(0, 1000)), "what the token there sees is gone")
	assert.Equal(t, 1000, b.pass(alice, count(0, 1100)), "the text that was computed again is found")
}

func TestAPrivateTextKeepsOnlyItsWindow(t *testing.T) {
	b := newBench(t, mixed, 1000)
	b.pass(state.NewKey("", nil), count(0, 20*size))
	all, _ := b.Bytes()
	assert.EqualValues(t, 20*1+2*3, all)
}

func TestTheTextThatWasUsedLongestAgoGoesFirstFromItsEnd(t *testing.T) {
	b, old, recent := newBench(t, full, 4), count(0, 2*size), count(1000, 2*size)
	for _, tokens := range [][]int{recent, old, recent, count(2000, 1)} {
		b.pass(alice, tokens)
	}
	assert.Equal(t, 2*size, b.pass(alice, recent))
	assert.Equal(t, size, b.pass(alice, old))
}

func TestForksShareAllButTheirLastPageAndTruncatingCopiesNothing(t *testing.T) {
	b, tokens := newBench(t, full, 100), count(0, 3*size+5)
	text := b.Open(alice, nil)
	require.NoError(t, b.compute(text, tokens))
	for i, fork := range []*state.Text{text.Fork(), text.Fork(), text} {
		require.NoError(t, b.compute(fork, append(slices.Clip(tokens), i)))
	}
	assert.Equal(t, 3+3, b.memory.Live)
	text.Truncate(len(tokens) - 2)
	require.NoError(t, b.compute(text, append(slices.Clip(tokens[:text.Len()]), -1)))
	assert.Equal(t, 3+3, b.memory.Live)
}

func TestAForkOverAnEndedTextTakesItsLastPage(t *testing.T) {
	for _, kinds := range []state.Kinds{full, mixed} {
		b, r := newBench(t, kinds, 1000), rand.New(rand.NewPCG(1, 0))
		texts, tokens := []*state.Text{b.Open(alice, nil), b.Open(alice, nil), b.Open(alice, nil)}, make([][]int, 3)
		made := 0
		b.memory.Refuse = func() error {
			made++
			return nil
		}
		for range 4 * size {
			for i, text := range texts {
				tokens[i] = append(slices.Clip(tokens[i]), r.IntN(2))
				require.NoError(t, b.compute(text, tokens[i]))
				text.Settle()
			}
			if from := r.IntN(12); from < 3 {
				ended := (from + 1 + r.IntN(2)) % 3
				texts[ended], tokens[ended] = texts[from].ForkOver(texts[ended]), tokens[from]
			}
		}
		assert.Equal(t, 3*4*len(kinds), made)
	}
}

// mix is a pool with some open texts, on which it acts at random.
type mix struct {
	*bench
	random         *rand.Rand
	keys           []state.Key
	texts          []*openText
	seen           [][]int
	found, refused int
}

type openText struct {
	*state.Text
	key, settled int
	tokens       []int
}

func (m *mix) longer(tokens []int) []int {
	tokens = slices.Clone(tokens)
	for range m.random.IntN(2 * size) {
		tokens = append(tokens, m.random.IntN(2))
	}
	return tokens
}

func (m *mix) open() {
	earlier, key := m.seen[len(m.seen)-1-m.random.IntN(min(len(m.seen), 4))], m.random.IntN(len(m.keys))
	tokens := m.longer(earlier[:min(len(earlier), m.random.IntN(2*len(earlier)+1))])
	text := m.Open(m.keys[key], tokens)
	m.found += text.Len()
	m.texts = append(m.texts, &openText{text, key, text.Len(), tokens})
}

func (m *mix) grow(text *openText) {
	if text.Len() == len(text.tokens) {
		text.tokens = m.longer(text.tokens)
	}
	m.salt = 10 * text.key
	err := m.compute(text.Text, text.tokens[:min(len(text.tokens), text.Len()+m.random.IntN(2*size))])
	if err != nil && !errors.Is(err, errNoMemory) {
		require.ErrorIs(m.t, err, state.ErrFull)
		_, inUse := m.Bytes()
		require.Greater(m.t, inUse+m.kinds.Bytes()+m.kinds.SnapshotBytes(), m.Limit(), "there was room")
		m.refused++
	}
	if err != nil {
		text.Truncate(text.Len())
	}
	m.seen = append(m.seen, text.tokens)
}

func (m *mix) act() {
	i := m.random.IntN(len(m.texts) + 1)
	if i == len(m.texts) {
		m.open()
		return
	}
	switch text := m.texts[i]; m.random.IntN(14) {
	case 0, 1, 2:
		text.Close()
		m.texts = slices.Delete(m.texts, i, i+1)
	case 3:
		m.texts = append(m.texts, &openText{text.Fork(), text.key, text.settled, text.tokens[:text.Len()]})
	case 7:
		if other := m.texts[m.random.IntN(len(m.texts))]; other != text && other.key == text.key {
			*other = openText{text.ForkOver(other.Text), text.key, text.settled, text.tokens[:text.Len()]}
		}
	case 4:
		text.Truncate(text.settled + m.random.IntN(text.Len()-text.settled+1))
		text.tokens = text.tokens[:text.Len()]
	case 5:
		text.Settle()
		text.settled = text.Len()
	case 8:
		if !slices.ContainsFunc(m.texts, func(other *openText) bool { return other.key != text.key }) {
			m.Forget(m.keys[1-text.key])
		}
	case 6:
		m.memory.TakeOldest()
	default:
		m.grow(text)
	}
}

func (m *mix) check() {
	var texts []*state.Text
	for _, text := range m.texts {
		m.salt = 10 * text.key
		require.NoError(m.t, m.compute(text.Text, text.tokens[:text.Len()]))
		texts = append(texts, text.Text)
	}
	all, inUse := m.Bytes()
	require.LessOrEqual(m.t, all, m.Limit())
	require.LessOrEqual(m.t, inUse, m.Held(texts...))
	require.LessOrEqual(m.t, m.Held(texts...), inUse+int64(len(texts))*m.kinds.Bytes())
}

func TestAnyMixOfTextsKeepsItsOwnContentsAndGivesEveryPageBack(t *testing.T) {
	var found, refused int
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		kinds := []state.Kinds{full, mixed, {{Bytes: 2, Window: 1 + r.IntN(3)*r.IntN(70)}}, smallState, append(slices.Clip(mixed), state.Kind{Bytes: 9, Snapshot: true})}[r.IntN(5)]
		pages := 1 + r.IntN(16)
		m := &mix{bench: newBench(t, kinds, int64(pages)*kinds.Bytes()+int64(2+r.IntN(20))*kinds.SnapshotBytes()), random: r, seen: [][]int{{}}, keys: []state.Key{alice, state.NewKey("", nil)}}
		m.foresee = func(text *state.Text) { text.Foresee(text.Len()+r.IntN(2*size), text.Len()+r.IntN(2*size)) }
		if seed%3 == 0 {
			m.memory.Refuse = func() error { return []error{errNoMemory, nil, nil}[r.IntN(3)] }
			m.memory.Unlucky = func() bool { return r.IntN(5) == 0 }
		}
		for range 300 {
			m.act()
			m.check()
		}
		for _, text := range m.texts {
			text.Close()
		}
		m.memory.Refuse, m.foresee = nil, nil
		m.pass(alice, count(2, pages*size))
		m.Clear()
		all, _ := m.Bytes()
		require.Zero(t, int(all)+m.memory.Live+m.Keys())
		found, refused = found+m.found, refused+m.refused
	}
	assert.Positive(t, found)
	assert.Positive(t, refused)
}
