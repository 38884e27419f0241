package generate_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
)

func TestAnAnswersLogProbsAreThoseOfTransformers(t *testing.T) {
	g, a := open(t, fixture("llama")), records(t, fixture("llama"))[0].Answers[1]
	r := a.greedy()
	assert.Nil(t, must(g.Generate(t.Context(), r)).LogProbs)
	r.TopLogProbs = 20
	scores := must(g.Generate(t.Context(), r)).LogProbs
	require.Len(t, scores, len(a.Tokens))
	for i, score := range scores {
		assert.InDelta(t, a.LogProbs[len(a.Prompt)-1+i], score.LogProb, 2e-4)
		require.Len(t, score.Top, 20)
		assert.Equal(t, generate.LogProb{Token: a.Tokens[i], Text: score.Text, LogProb: score.LogProb}, score.Top[0])
	}
	for _, other := range scores[0].Top {
		assert.Equal(t, must(g.LogProbs(t.Context(), append(slices.Clone(a.Prompt), other.Token)))[len(a.Prompt)-1], other.LogProb)
	}
}

func TestLogProbsAreTheNetworksOwnAndSpellTheAnswer(t *testing.T) {
	g, prompt := open(t, fixture("llama")), []int{5, 6}
	r := generate.Request{Tokens: prompt, Choices: []string{"héllo 世界"}, LogProbs: true, Temperature: 3, FrequencyPenalty: 1, LogitBias: map[int]float64{70: 9}}
	result := must(g.Generate(t.Context(), r))
	want, text := must(g.LogProbs(t.Context(), slices.Concat(prompt, result.Tokens)))[1:], ""
	require.Len(t, result.LogProbs, len(want))
	for i, score := range result.LogProbs {
		assert.Equal(t, generate.LogProb{Token: result.Tokens[i], Text: score.Text, LogProb: want[i]}, score)
		text += score.Text
	}
	assert.Equal(t, "héllo 世界", strings.TrimSpace(text))
}

// Each token is found again from the network's own figures, by OpenAI's formula.
func TestPenaltiesAndBiasesChangeTheLogitsAsOpenAISays(t *testing.T) {
	g := open(t, fixture("llama"))
	r := generate.Request{Tokens: []int{5}, MaxTokens: 60, IgnoreEnd: true, TopLogProbs: 20}
	plain := must(g.Generate(t.Context(), r)).Tokens
	r.PresencePenalty, r.FrequencyPenalty, r.LogitBias = -0.6, 0.25, map[int]float64{plain[0]: -100}
	result, counts := must(g.Generate(t.Context(), r)), map[int]float64{}
	for _, score := range result.LogProbs {
		value := func(p generate.LogProb) float64 {
			return float64(p.LogProb) + r.LogitBias[p.Token] - counts[p.Token]*r.FrequencyPenalty - min(counts[p.Token], 1)*r.PresencePenalty
		}
		for _, other := range score.Top {
			assert.GreaterOrEqual(t, value(score), value(other)-1e-5)
		}
		counts[score.Token]++
	}
	assert.NotContains(t, result.Tokens, plain[0])
	assert.True(t, slices.ContainsFunc(result.LogProbs[1:], func(p generate.LogProb) bool { return p.Token != p.Top[0].Token && p.Top[0].Token != plain[0] }))
}

func TestASamplingOptionOutOfRangeIsNamed(t *testing.T) {
	g := open(t, fixture("llama"))
	for want, r := range map[string]generate.Request{
		"TopLogProbs is 21":        {TopLogProbs: 21},
		"TopLogProbs is -1":        {TopLogProbs: -1},
		"presence penalty is 2.5":  {PresencePenalty: 2.5},
		"frequency penalty is NaN": {FrequencyPenalty: math.NaN()},
		"LogitBias has token 262":  {LogitBias: map[int]float64{262: 1}},
		"LogitBias has token -1":   {LogitBias: map[int]float64{-1: 1}},
		"token 3 is -Inf":          {LogitBias: map[int]float64{3: math.Inf(-1)}},
	} {
		r.Prompt = "On"
		_, err := g.Generate(t.Context(), r)
		assert.ErrorIs(t, err, generate.ErrInvalidRequest)
		assert.ErrorContains(t, err, want)
	}
}
