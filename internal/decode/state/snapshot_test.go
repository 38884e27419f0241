package state_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/decode/state"
)

var (
	smallState = state.Kinds{{Bytes: 2}, {Bytes: 1, Snapshot: true}}
	largeState = state.Kinds{{Bytes: 1}, {Bytes: 25, Snapshot: true}}
)

// ask computes a prompt, and an answer of 100 tokens. It returns how much was found.
func (b *bench) ask(key state.Key, prompt []int) int {
	text := b.Open(key, prompt[:len(prompt)-1])
	defer text.Close()
	found, whole := text.Len(), slices.Concat(prompt, count(-100, 100))
	b.foresee = func(text *state.Text) { text.Foresee(len(prompt), len(whole)) }
	for text.Len() < len(whole) {
		require.NoError(b.t, b.compute(text, whole[:min(len(whole), text.Len()+90)]))
		text.Settle()
	}
	return found
}

func TestAChatGoesOnFromItsEndOrFromNearTheEndOfItsPrompt(t *testing.T) {
	prompt := count(0, 1000)
	for want, next := range map[int][]int{
		1100: slices.Concat(prompt, count(-100, 100), count(5000, 30)),
		999:  prompt,
		992:  slices.Concat(prompt[:996], count(5000, 30)), // The template dropped its last words.
		872:  slices.Concat(prompt[:950], count(5000, 30)),
	} {
		b := newBench(t, largeState, 1000)
		assert.Zero(t, b.ask(alice, prompt))
		b.FreeBlank()
		all, _ := b.Bytes()
		assert.EqualValues(t, state.PagesFor(1100)+6*25, all)
		assert.Equal(t, want, b.ask(alice, next))
	}
}

func TestWhereTwoTextsPartAThirdGoesOn(t *testing.T) {
	b, system := newBench(t, largeState, 1000), count(0, 300)
	for i, want := range []int{0, 0, 300, 300} {
		assert.Equal(t, want, b.ask(alice, slices.Concat(system, count(1000*(i+1), 700))))
	}
}

func TestSnapshotsAlongATextTakeAsMuchAsItsPages(t *testing.T) {
	text := count(0, 100*size)
	for want, kinds := range map[int]state.Kinds{60 * size: smallState, 50 * size: largeState} {
		b := newBench(t, kinds, 1000)
		b.ask(alice, text)
		assert.Equal(t, want, b.ask(alice, slices.Concat(text[:60*size+9], count(-50, 50))))
	}
}

func TestAPrivateTextWritesTwoSnapshotsInTurn(t *testing.T) {
	b, private, made := newBench(t, largeState, 1000), state.NewKey("", nil), 0
	b.memory.Refuse = func() error {
		made++
		return nil
	}
	b.ask(private, count(0, 10*size-100))
	assert.Equal(t, 10+2, made)
	b.FreeBlank()
	assert.Equal(t, 10+1, b.memory.Live, "it can go on if it was only put aside")
	b.Forget(private)
	b.FreeBlank()
	assert.Zero(t, b.memory.Live)
}

func TestGuessesAreTakenBackToASnapshot(t *testing.T) {
	for want, kinds := range map[int]state.Kinds{73: smallState, 70: largeState} {
		b := newBench(t, kinds, 1000)
		b.foresee = func(text *state.Text) { text.Foresee(1, 70) }
		text := b.Open(alice, nil)
		require.NoError(t, b.compute(text, count(0, 76)))
		text.Truncate(73)
		assert.Equal(t, want, text.Len())
		require.NoError(t, b.compute(text, append(count(0, 73), -1)))
	}
}
