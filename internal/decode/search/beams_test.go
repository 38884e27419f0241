package search

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	if testenv.Ensure() == nil { // If not, Main says why.
		if _, err := engine.Get(); err != nil {
			panic(err)
		}
	}
	testenv.Main(m)
}

const scriptedVocabulary = 24

// scriptedLogits has the formula of scripts/fixtures/beams.py.
func scriptedLogits(text []int) (logits []float32) {
	state := uint64(1)
	for i, token := range slices.Concat(text, make([]int, scriptedVocabulary)) {
		state = state*6364136223846793005 + 2*uint64(token) + 1442695040888963407
		if i >= len(text) {
			logits = append(logits, float32(state>>44)/(1<<17))
		}
	}
	return logits
}

// run stands in for the scheduler. It returns what was settled after each step.
func run(b *Beams, logits func(text []int) []float32) (settled [][]int, _ error) {
	for texts := [][]int{b.rules.Prompt}; len(texts) > 0; {
		var outcomes []scheduler.Outcome
		for _, text := range texts {
			outcomes = append(outcomes, scheduler.Outcome{Logits: [][]float32{logits(text)}})
		}
		moves, err := b.Next(outcomes)
		if err != nil {
			return nil, err
		}
		var next [][]int
		for _, m := range moves {
			next = append(next, slices.Concat(texts[m.From], m.Tokens))
		}
		text, _ := b.Settled()
		texts, settled = next, append(settled, slices.Clone(text))
	}
	return settled, nil
}

func TestBeamsGiveTransformersResultInAsManySteps(t *testing.T) {
	file, err := os.Open("testdata/beams.json.gz")
	require.NoError(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	require.NoError(t, err)
	var cases []struct {
		Settings     json.RawMessage
		Prompt, Want []int
		Steps        int
	}
	require.NoError(t, json.NewDecoder(text).Decode(&cases))
	require.NotEmpty(t, cases)
	early := 0
	for _, c := range cases {
		folder, err := checkpoint.Open(fstest.MapFS{checkpoint.GenerationFile: {Data: c.Settings}}, ".")
		require.NoError(t, err)
		settings, err := folder.Generation(scriptedVocabulary)
		require.NoError(t, err)
		rules := &Rules{Generation: *settings, Prompt: c.Prompt, Longest: settings.MaxLength}
		if settings.MaxNewTokens > 0 {
			rules.Longest = len(c.Prompt) + settings.MaxNewTokens
		}
		name, want := fmt.Sprint(c.Prompt, string(c.Settings)), slices.Concat(c.Prompt, c.Want)
		settled, err := run(NewBeams(rules.Beams, rules, rules), scriptedLogits)
		require.NoError(t, err, name)
		require.Equal(t, want, settled[len(settled)-1], name)
		assert.Len(t, settled, c.Steps, name)
		for _, text := range settled[:len(settled)-1] {
			require.Equal(t, want[:min(len(text), len(want)-1)], text, name)
			early += len(text) - len(c.Prompt)
		}
	}
	assert.Greater(t, early, len(cases), "tokens settle before the end")
}

func TestBeamsWithNothingToChooseFromFail(t *testing.T) {
	rules := &Rules{Prompt: []int{0}, Longest: 5, Generation: checkpoint.Generation{Suppressed: []int{0, 1}, Renormalize: true}}
	_, err := run(NewBeams(2, rules, rules), func([]int) []float32 { return []float32{1, 2} })
	assert.ErrorIs(t, err, ErrNoToken)
	for _, wrong := range []float64{math.NaN(), math.Inf(1)} {
		_, err = run(NewBeams(2, rules, rules), func([]int) []float32 { return []float32{1, 2, 3, float32(wrong)} })
		assert.ErrorContains(t, err, "weights are finite")
	}
}

func TestTheScoreIsTheSumOfTheLogProbabilities(t *testing.T) {
	rules := &Rules{Prompt: []int{3}, Longest: 9}
	b, sum := NewBeams(30, rules, rules), float32(0) // It is wider than the vocabulary.
	_, err := run(b, scriptedLogits)
	require.NoError(t, err)
	text, _ := b.Settled()
	for i := 1; i < len(text); i++ {
		sum += LogProb(scriptedLogits(text[:i]), text[i])
	}
	assert.Len(t, text, 9)
	assert.Equal(t, sum, b.Score())
}

// stepper returns a function that takes a step of a search that never ends, with four beams.
func stepper(t testing.TB, vocabulary int) func() {
	rules := &Rules{Prompt: []int{0}, Longest: math.MaxInt}
	b, logits, outcomes := NewBeams(4, rules, rules), normal(vocabulary, 3), []scheduler.Outcome{}
	for range 4 {
		outcomes = append(outcomes, scheduler.Outcome{Logits: [][]float32{slices.Clone(logits)}})
	}
	return func() {
		if _, err := b.Next(outcomes[:len(b.running)]); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAStepOfBeamsAllocatesNothing(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(500, stepper(t, 1000)))
}

func BenchmarkFourBeams(b *testing.B) {
	for _, vocabulary := range []int{32128, 256206} {
		b.Run(fmt.Sprint(vocabulary), func(b *testing.B) {
			for step := stepper(b, vocabulary); b.Loop(); {
				step()
			}
		})
	}
}
