package search

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (s *Sampler) distribution(logits []float32) []float64 {
	logits = slices.Clone(logits)
	weights, total := s.candidates(logits, slices.Max(logits))
	shares := make([]float64, len(logits))
	for i, weight := range weights {
		shares[s.tokens[i]] = float64(weight) / total
	}
	return shares
}

func next(t testing.TB, s *Sampler, logits ...float32) int {
	token, err := s.Choose(slices.Clone(logits), len(s.lots))
	require.NoError(t, err)
	return token
}

func normal(n int, spread float64) []float32 {
	random, logits := rand.New(rand.NewPCG(1, 2)), make([]float32, n)
	for i := range logits {
		logits[i] = float32(random.NormFloat64() * spread)
	}
	return logits
}

func byLogit(logits []float32, shares []float64) map[float32][]float64 {
	groups := map[float32][]float64{}
	for token, logit := range logits {
		groups[logit] = append(groups[logit], shares[token])
		slices.Sort(groups[logit])
	}
	return groups
}

// The fixture comes from scripts/fixtures/sampling.py.
func TestDistributionsAreThoseOfTransformers(t *testing.T) {
	file, err := os.Open("testdata/cases.json.gz")
	require.NoError(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	require.NoError(t, err)
	var rows []struct {
		Logits, LogProbs []float32
		Prompt           []int
		Cases            []struct {
			Settings Settings
			Want     []float64
		}
	}
	require.NoError(t, json.NewDecoder(text).Decode(&rows))
	require.Len(t, rows, 3)
	for _, row := range rows {
		for token, want := range row.LogProbs {
			assert.InDelta(t, want, LogProb(slices.Clone(row.Logits), token), 2e-6)
		}
		for _, c := range row.Cases {
			require.NoError(t, c.Settings.Check())
			s, logits := New(c.Settings), slices.Clone(row.Logits)
			new(Rules).penalize(logits, row.Prompt, c.Settings.RepetitionPenalty)
			// Which of some equal tokens top-p keeps is not defined, so they are compared as a set.
			got, want := byLogit(logits, s.distribution(logits)), byLogit(logits, c.Want)
			for logit, shares := range want {
				require.InDeltaSlice(t, shares, got[logit], 1e-4*slices.Max(shares)+1e-13, "logit %v with %+v", logit, c.Settings)
			}
		}
	}
}

func TestALargeVocabularyIsCutWhereASortWouldCutIt(t *testing.T) {
	logits := normal(50_000, 2)
	sorted := slices.Sorted(slices.Values(logits))
	slices.Reverse(sorted)
	kept := func(s Settings) (n int) {
		least := sorted[0]
		for token, share := range New(s).distribution(logits) {
			if share > 0 {
				n, least = n+1, min(least, logits[token])
			}
		}
		assert.Equal(t, sorted[n-1], least)
		return n
	}
	for _, k := range []int{1, 40, 5000, 49_999} {
		assert.Equal(t, k, kept(Settings{Temperature: 1, TopK: k}))
	}
	sums := make([]float64, 1, len(sorted)+1)
	for i, logit := range sorted {
		sums = append(sums, sums[i]+math.Exp(float64(logit)))
	}
	for _, p := range []float64{1e-300, 0.5, 0.9, 0.99} {
		want, _ := slices.BinarySearch(sums, p*sums[len(sorted)])
		assert.Equal(t, want, kept(Settings{Temperature: 1, TopP: p}), p)
	}
}

func TestDrawsFollowTheDistribution(t *testing.T) {
	const draws = 20_000
	logits := []float32{float32(math.Log(5)), -3, float32(math.Log(2)), float32(math.Inf(-1)), float32(math.Log(3))}
	one := New(Settings{Temperature: 1, TopK: 3, Seed: 1})
	ofOne, ofEach := make([]float64, len(logits)), make([]float64, len(logits))
	for seed := range int64(draws) {
		ofOne[next(t, one, logits...)] += 1.0 / draws
		ofEach[next(t, New(Settings{Temperature: 1, TopK: 3, Seed: seed + 1}), logits...)] += 1.0 / draws
	}
	for _, shares := range [][]float64{ofOne, ofEach} {
		assert.InDeltaSlice(t, []float64{0.5, 0, 0.2, 0, 0.3}, shares, 0.012)
		assert.Zero(t, shares[1]+shares[3])
	}
}

func TestASeedRepeatsItsChoices(t *testing.T) {
	run := func(seed int64) (tokens []int) {
		s := New(Settings{Temperature: 1, TopP: 0.9, Seed: seed})
		for range 30 {
			tokens = append(tokens, next(t, s, normal(100, 1)...))
		}
		return tokens
	}
	assert.Equal(t, run(-7), run(-7))
	assert.NotEqual(t, run(7), run(8))
	assert.NotEqual(t, run(0), run(0))
}

func TestGreedyTakesTheFirstOfTheLargest(t *testing.T) {
	assert.Equal(t, 1, next(t, New(Settings{TopK: 3, TopP: 0.9}), 1, 4, 4, 2))
}

func TestExtremeSettingsStillChoose(t *testing.T) {
	for _, s := range []Settings{
		{Temperature: math.SmallestNonzeroFloat64}, {Temperature: math.MaxFloat64, TopK: 1}, {Temperature: 1, MinP: 1},
		{Temperature: 1, TopP: math.SmallestNonzeroFloat64}, {Temperature: 0.01, TopK: math.MaxInt, TopP: math.Nextafter(1, 0)},
	} {
		require.NoError(t, s.Check())
		assert.Equal(t, 2, next(t, New(s), 1, float32(math.Inf(-1)), 3, 2), "%+v", s)
	}
}

func TestBadLogitsAreAnError(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	for _, logits := range [][]float32{{nan, 1}, {1, nan, 2}, {2, 1, nan}, {1, inf}} {
		assert.True(t, math.IsNaN(float64(LogProb(logits, 1))), logits)
		for _, s := range []Settings{{}, {Temperature: 1}} {
			_, err := New(s).Choose(logits, 0)
			assert.ErrorContains(t, err, "the network gave a logit of", logits)
		}
	}
	_, err := New(Settings{}).Choose([]float32{-inf, -inf}, 0)
	assert.ErrorContains(t, err, "no token can come next")
}

func TestBadSettingsAreNamed(t *testing.T) {
	for _, bad := range []float64{-1, math.NaN(), math.Inf(1)} {
		assert.ErrorContains(t, Settings{Temperature: bad}.Check(), "temperature")
		assert.ErrorContains(t, Settings{TopP: bad}.Check(), "top-p")
		assert.ErrorContains(t, Settings{MinP: bad}.Check(), "min-p")
		assert.ErrorContains(t, Settings{RepetitionPenalty: bad}.Check(), "penalty")
	}
	assert.ErrorContains(t, Settings{TopK: -1}.Check(), "top-k")
}

var usual = []Settings{{}, {Temperature: 0.8}, {Temperature: 0.8, TopP: 0.95}, {Temperature: 0.8, TopK: 40, TopP: 0.95, MinP: 0.05}}

func TestASteadyCallDoesNotAllocate(t *testing.T) {
	source, logits := normal(5000, 3), make([]float32, 5000)
	for _, settings := range usual {
		s := New(settings)
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			copy(logits, source)
			_, _ = s.Choose(logits, 0)
		}), "%+v", settings)
	}
}

func BenchmarkChoose(b *testing.B) {
	for _, size := range []int{50_000, 150_000} {
		source, logits := normal(size, 3), make([]float32, size)
		for _, settings := range usual {
			b.Run(fmt.Sprint(size, settings), func(b *testing.B) {
				s := New(settings)
				for b.Loop() {
					copy(logits, source)
					_, _ = s.Choose(logits, 0)
				}
			})
		}
	}
}

func TestADraftWithTheSameLogitsGuessesEveryChoiceInAnyOrder(t *testing.T) {
	logits := normal(100, 1)
	for _, settings := range usual {
		s, guesses := New(settings), make([]int, 30)
		for place := range slices.Backward(guesses) {
			token, confidence := s.Guess(slices.Clone(logits), place)
			want := math.Exp(float64(LogProb(slices.Clone(logits), token)))
			if settings.Temperature > 0 {
				want = s.distribution(logits)[token]
			}
			assert.InDelta(t, want, confidence, 1e-6)
			guesses[place] = token
		}
		for place, guess := range guesses {
			token, err := s.Choose(slices.Clone(logits), place)
			require.NoError(t, err)
			assert.Equal(t, guess, token)
		}
		_, confidence := s.Guess([]float32{float32(math.NaN())}, 0)
		assert.Zero(t, confidence)
	}
}

func TestLikeliestAgreesWithAStableSort(t *testing.T) {
	logits := slices.Concat(normal(500, 2), normal(500, 2))
	order := make([]int, len(logits))
	for token := range order {
		order[token] = token
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(logits[b], logits[a]) })
	for _, count := range []int{1, 5, 20} {
		assert.Equal(t, order[:count], Likeliest(logits, count))
	}
	assert.Empty(t, Likeliest(logits, 0))
	assert.Equal(t, []int{1, 0}, Likeliest([]float32{1, 2, never}, 20))
}

func TestPresenceAndFrequencyCountOnlyTheAnswer(t *testing.T) {
	logits := []float32{1, 1, 1, -1}
	rules := Rules{Prompt: []int{0, 1}, Presence: 0.5, Frequency: 0.25}
	rules.Apply(logits, []int{0, 1, 1, 3, 3, 3})
	assert.Equal(t, []float32{1, 1 - 0.5 - 0.25, 1, -1 - 0.5 - 3*0.25}, logits)
}
