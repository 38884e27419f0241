package generate_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/tokenizer"
)

// The fixture comes from scripts/fixtures/beams.py.
func TestBeamsGiveTransformersTokensAloneAndTogether(t *testing.T) {
	var cases []struct {
		Family       string
		Settings     set
		Prompt, Want []int
	}
	require.NoError(t, json.Unmarshal(must(os.ReadFile("testdata/beams.json")), &cases))
	require.NotEmpty(t, cases)
	for _, c := range cases {
		settings := set{"eos_token_id": nil}
		maps.Copy(settings, c.Settings)
		g := open(t, changed(t, fixture(c.Family), "generation_config.json", settings))
		alone := must(g.Generate(t.Context(), generate.Request{Tokens: c.Prompt}))
		assert.Equal(t, c.Want, alone.Tokens, "%s %v", c.Family, c.Settings)
		together(8, func(i int) {
			r := generate.Request{Tokens: c.Prompt, CacheKey: []string{"", "key"}[i%2]}
			assert.Equal(t, alone, streamed(t, g, r), "%s %v", c.Family, c.Settings)
		})
		assert.Zero(t, g.Stats().CacheBytesInUse)
	}
}

func TestARequestChoosesItsBeams(t *testing.T) {
	plain, beamed := open(t, withSettings(t, set{}, nil)), open(t, withSettings(t, nil, set{"num_beams": 4, "eos_token_id": nil}))
	ask := func(g *generate.Generator, beams int, temperature float64) []int {
		return must(g.Generate(t.Context(), generate.Request{Prompt: "Once", MaxTokens: 30, Beams: beams, Temperature: temperature, Seed: 1})).Tokens
	}
	assert.NotEqual(t, ask(plain, 0, 0), ask(plain, 4, 0))
	assert.Equal(t, ask(plain, 4, 0), ask(beamed, 0, 0))
	assert.Equal(t, ask(plain, 0, 0), ask(beamed, 1, 0))
	assert.Equal(t, ask(plain, 32, 0), ask(beamed, 32, 0))
	assert.Equal(t, ask(plain, 0, 1), ask(beamed, 0, 1), "a temperature turns the checkpoint's search off")

	wide := open(t, withSettings(t, set{"num_beams": 33}, nil))
	for want, r := range map[string]generate.Request{
		"there are 33 beams": {Beams: 33}, "there are -1 beams": {Beams: -1}, "does not sample": {Beams: 2, Temperature: 1}, "num_beams is 33": {},
	} {
		r.Prompt = "On"
		_, err := wide.Generate(t.Context(), r)
		assert.ErrorIs(t, err, generate.ErrInvalidRequest)
		assert.ErrorContains(t, err, want)
	}
	_, err := generate.Load(withSettings(t, set{"num_beams": 4, "num_beam_groups": 2}, nil))
	assert.ErrorContains(t, err, "num_beam_groups")
}

func TestAStreamOfBeamsComesBeforeTheSearchEnds(t *testing.T) {
	g, r := endless(t)
	r.Beams, r.RepetitionPenalty = 3, 1.5
	tokens := 0
	for c, err := range g.Stream(t.Context(), r) {
		require.NoError(t, err)
		require.Nil(t, c.Result)
		if tokens += len(c.Tokens); tokens >= 20 {
			break
		}
	}
	awaitIdle(t, g)
}

func TestTheLogProbsOfBeamsAreTheNetworksOwn(t *testing.T) {
	g := open(t, fixture("llama"), generate.WithDraft(fixture("llama")))
	for _, r := range []generate.Request{{MaxTokens: 70, RepetitionPenalty: 1.5}, {Choices: []string{"héllo 世界", "hello"}}} {
		r.Tokens, r.Beams = []int{5, 6}, 4
		unscored := streamed(t, g, r)
		r.TopLogProbs = 2
		result := streamed(t, g, r)
		assert.Equal(t, unscored.Tokens, result.Tokens)
		want := must(g.LogProbs(t.Context(), slices.Concat(r.Tokens, result.Tokens)))[1:]
		require.Len(t, result.LogProbs, len(want))
		for i, score := range result.LogProbs {
			assert.Equal(t, []any{result.Tokens[i], want[i], 2}, []any{score.Token, score.LogProb, len(score.Top)})
		}
	}
	assert.Zero(t, g.Stats().Guessed)
}

func TestAStopStringEndsItsOwnBeam(t *testing.T) {
	g := open(t, withSettings(t, set{"length_penalty": 0, "renormalize_logits": true}, nil))
	letters := must(must(tokenizer.Load(fixture("llama"))).Encode("ab")).IDs
	bias := map[int]float64{letters[0]: 100, letters[1]: 100}
	for _, stop := range []string{"aba", "bbab"} {
		result := streamed(t, g, generate.Request{Prompt: "On", Beams: 32, MaxTokens: 200, Stop: []string{stop}, LogitBias: bias})
		assert.Equal(t, generate.ReasonStop, result.Reason)
		assert.Len(t, result.Tokens, len(result.Text)+len(stop))
		assert.NotContains(t, result.Text, stop)
	}
}

// With as many beams as choices, the search is exhaustive.
func TestBeamsFindTheChoiceThatSamplingGivesMostOften(t *testing.T) {
	g, choices := open(t, fixture("llama")), []string{"xa", "xb", "xc and so on", "xd", "ya", "yb, at length", "zebra"}
	beaten := 0
	for first := range 40 {
		r := asking(strings.Repeat(string(rune('A'+first)), 5))
		r.LogProbs = true
		// Each choice's log-probability at the two places where the choices part.
		scores := map[string][2]float64{}
		for _, choice := range choices {
			r.Choices = []string{choice}
			found := must(g.Generate(t.Context(), r)).LogProbs
			scores[choice] = [2]float64{float64(found[0].LogProb), float64(found[1].LogProb)}
		}
		chance := func(choice string) float64 {
			firsts, seconds := map[byte]float64{}, 0.0
			for _, other := range choices {
				firsts[other[0]] = math.Exp(scores[other][0])
				if other[0] == choice[0] {
					seconds += math.Exp(scores[other][1])
				}
			}
			return firsts[choice[0]] / (firsts['x'] + firsts['y'] + firsts['z']) * math.Exp(scores[choice][1]) / seconds
		}
		want := slices.MaxFunc(choices, func(a, b string) int { return cmp.Compare(chance(a), chance(b)) })
		r.Choices = choices
		greedy := must(g.Generate(t.Context(), r))
		r.Beams = len(choices)
		result := streamed(t, g, r)
		assert.Equal(t, []any{want, generate.ReasonEnd}, []any{result.Text, result.Reason})
		if greedy.Text != result.Text {
			beaten++
		}
	}
	assert.Positive(t, beaten)
}

func TestBeamsKeepToASchemaAndToTools(t *testing.T) {
	g, r := roomy(t), asking("Lights?")
	r.Beams, r.Stop = 4, []string{"r"}
	_, err := generate.Into[verdict](t.Context(), g, r)
	require.NoError(t, err)

	r.ToolChoice, r.Tools = "switch", []generate.Tool{{Name: "switch", Parameters: json.RawMessage(
		`{"properties": {"on": {"type": "boolean"}}, "required": ["on"], "additionalProperties": false}`)}}
	result := must(g.Generate(t.Context(), r))
	require.Len(t, result.ToolCalls, 1)
	assert.Regexp(t, `^\{\s*"on": ?(true|false)\s*\}$`, string(result.ToolCalls[0].Arguments))

	banning := open(t, withSettings(t, set{"no_repeat_ngram_size": 1, "num_beams": 3, "forced_eos_token_id": 258, "max_new_tokens": 5}, nil))
	text := must(banning.Generate(t.Context(), generate.Request{Tokens: []int{5}, Choices: []string{"aaaaaaa", "aabbbbb"}})).Text
	assert.Contains(t, []string{"aaaaa", "aabbb", "aaaa", "aabb"}, strings.TrimSpace(text), "the checkpoint's rules give way")
}

func TestBeamsInASmallCacheEndWellOrAreRefusedAtOnce(t *testing.T) {
	for _, family := range families {
		if slices.Contains(hybrids, family) { // They need more than pages, and have a test of their own.
			continue
		}
		roomy := open(t, fixture(family))
		page := roomy.Stats().CacheLimit / 256
		g := open(t, fixture(family), generate.WithCacheSize(9*page))
		together(8, func(i int) {
			r := repeating(i, 40+5*i, 110)
			r.Beams, r.RepetitionPenalty, r.CacheKey = 3, 1.5, []string{"", "key"}[i%2]
			assert.Equal(t, streamed(t, roomy, r), streamed(t, g, r), family)
		})
		r := repeating(1, 100, 0)
		r.Beams = 4
		result := must(g.Generate(t.Context(), r))
		assert.Equal(t, []any{28, generate.ReasonLength}, []any{len(result.Tokens), result.Reason}, family)
		r.Beams = 5
		_, err := g.Generate(t.Context(), r)
		assert.ErrorIs(t, err, generate.ErrTooLong, family)
		assert.ErrorContains(t, err, "fewer beams", family)
	}
}

func TestBeamsThatFitTheMemoryOnlyOneRequestAtATimeAllEndWell(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	e := must(engine.Init(engine.Config{MemoryLimit: memoryLimit}))
	g := open(t, fixture("qwen3"))
	must(g.Generate(t.Context(), repeating(0, 1, 1)))
	page := g.Stats().CacheBytes
	var requests []generate.Request
	var want [][]int
	for i := range 8 {
		r := repeating(i, 50, 70)
		r.Beams, r.RepetitionPenalty = 3, 1.5
		requests, want = append(requests, r), append(want, must(g.Generate(t.Context(), r)).Tokens)
	}
	leave(t, e, 6*page+page/2)
	together(8, func(i int) {
		result, err := g.Generate(t.Context(), requests[i])
		assert.NoError(t, err)
		assert.Equal(t, want[i], result.Tokens)
	})
	requests[0].Beams = 8
	_, err := g.Generate(t.Context(), requests[0])
	assert.ErrorIs(t, err, engine.ErrOutOfMemory)
}
