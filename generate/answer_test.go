package generate_test

import (
	"context"
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/model"
)

// endless loads a model that takes minutes to fill its context, and returns a request that would.
func endless(t *testing.T) (*generate.Generator, generate.Request) {
	dir := changed(t, fixture("llama"), "config.json", map[string]any{"max_position_embeddings": 1 << 20})
	return open(t, dir, generate.WithCacheSize(1<<30)), generate.Request{Prompt: "On", IgnoreEnd: true}
}

func awaitIdle(t *testing.T, g *generate.Generator) {
	require.Eventually(t, func() bool { s := g.Stats(); return s.Running+s.Waiting+s.CacheBytesInUse == 0 }, time.Minute, time.Millisecond)
}

func TestAStreamJoinsUpToTheResult(t *testing.T) {
	g := open(t, fixture("llama"))
	request := generate.Request{Prompt: "Once", MaxTokens: 200, IgnoreEnd: true, Temperature: 1, Seed: 1}
	whole := must(g.Generate(t.Context(), request))
	assert.Len(t, whole.Tokens, 200)
	assert.Equal(t, generate.ReasonLength, whole.Reason)

	stop := string([]rune(whole.Text)[100:104])
	for _, request.Stop = range [][]string{nil, {stop}} {
		var joined generate.Result
		var last *generate.Result
		for c, err := range g.Stream(t.Context(), request) {
			require.NoError(t, err)
			require.Nil(t, last)
			assert.True(t, utf8.ValidString(c.Text))
			joined.Text, joined.Tokens, last = joined.Text+c.Text, append(joined.Tokens, c.Tokens...), c.Result
		}
		assert.Equal(t, must(g.Generate(t.Context(), request)), *last)
		assert.Equal(t, last.Tokens, joined.Tokens)
		assert.Equal(t, last.Text, joined.Text)
		if request.Stop != nil {
			assert.Equal(t, generate.ReasonStop, last.Reason)
			assert.Equal(t, string([]rune(whole.Text)[:100]), last.Text)
		}
	}
}

func TestAnAnswerEndsAtAnyEndToken(t *testing.T) {
	a := records(t, fixture("qwen2"))[0].Answers[1]
	end := a.Tokens[5]
	g := open(t, changed(t, fixture("qwen2"), "generation_config.json", map[string]any{"eos_token_id": []int{258, end}}))
	result := must(g.Generate(t.Context(), generate.Request{Tokens: a.Prompt}))
	assert.Equal(t, a.Tokens[:slices.Index(a.Tokens, end)+1], result.Tokens)
	assert.Equal(t, generate.ReasonEnd, result.Reason)
}

func TestTheSecondTurnDoesNotComputeTheFirst(t *testing.T) {
	g := open(t, fixture("qwen3"))
	chat := []generate.Message{{Role: "user", Content: "Which way is north?"}}
	first := must(g.Generate(t.Context(), generate.Request{Messages: chat, CacheKey: "chat", MaxTokens: 1}))
	chat = append(chat, generate.Message{Role: "assistant", Content: "Up."}, generate.Message{Role: "user", Content: "And south?"})
	second := must(g.Generate(t.Context(), generate.Request{Messages: chat, CacheKey: "chat", MaxTokens: 1}))
	assert.Equal(t, first.PromptTokens, second.CachedTokens)
	assert.EqualValues(t, second.PromptTokens, g.Stats().Tokens)
}

func TestAWindowLetsATextOutgrowTheCacheAndItsNextTurnStillReusesIt(t *testing.T) {
	dir := changed(t, fixture("mistral"), "config.json", set{"max_position_embeddings": 2000})
	roomy := open(t, dir)
	small := open(t, dir, generate.WithCacheSize(roomy.Stats().CacheLimit/256*8))
	require.Equal(t, 2000, small.ContextLength())
	text, computed := []int{}, 0
	for turn := range 3 {
		text = append(text, records(t, dir)[0].Answers[2].Prompt...)
		r := generate.Request{Tokens: text, MaxTokens: 200, IgnoreEnd: true, Temperature: 1, Seed: 1}
		want := must(roomy.Generate(t.Context(), r))
		r.CacheKey = "chat"
		got := must(small.Generate(t.Context(), r))
		assert.Equal(t, want.Tokens, got.Tokens)
		assert.Equal(t, computed, got.CachedTokens, "turn %d", turn)
		text = append(text, got.Tokens...)
		computed = len(text) - 1
	}
}

func TestAPrefixIsReusedOnlyWithItsOwnKey(t *testing.T) {
	g := open(t, fixture("qwen3"))
	cached := func(key string) int {
		return must(g.Generate(t.Context(), generate.Request{Tokens: make([]int, 100), CacheKey: key, MaxTokens: 1})).CachedTokens
	}
	must(g.LogProbs(t.Context(), make([]int, 100)))
	assert.Zero(t, cached("")+cached(""))
	assert.Zero(t, g.Stats().CacheBytes)
	assert.Zero(t, cached("alice")+cached("bob")+cached(""))
	assert.Equal(t, 99, cached("alice"))
	assert.EqualValues(t, 99, g.Stats().CachedTokens)
}

func TestPromptAndAnswerFitTheContextAndTheCache(t *testing.T) {
	roomy := open(t, fixture("gpt2"))
	small := open(t, fixture("gpt2"), generate.WithCacheSize(roomy.Stats().CacheLimit/256))
	for length, g := range map[int]*generate.Generator{400: roomy, 64: small} {
		require.Equal(t, length, g.ContextLength())
		for _, room := range []int{1, 30} {
			result := must(g.Generate(t.Context(), generate.Request{Tokens: make([]int, length-room), MaxTokens: 1000, IgnoreEnd: true}))
			assert.Len(t, result.Tokens, room)
			assert.Equal(t, generate.ReasonLength, result.Reason)
		}
		assert.Len(t, must(g.LogProbs(t.Context(), make([]int, length))), length-1)
		_, err := g.LogProbs(t.Context(), make([]int, length+1))
		assert.ErrorIs(t, err, generate.ErrTooLong)
		_, err = g.Generate(t.Context(), generate.Request{Tokens: make([]int, length)})
		assert.ErrorIs(t, err, generate.ErrTooLong)
		if g == small {
			assert.ErrorContains(t, err, "WithCacheSize")
		}
	}
}

func TestABadRequestIsAnErrorOfItsOwn(t *testing.T) {
	g := open(t, fixture("gpt2"))
	for _, r := range []generate.Request{{}, {Tokens: []int{1, 262}}, {Tokens: []int{-1}}, {Messages: []generate.Message{{Role: "user"}}}} {
		var errs []error
		for _, err := range g.Stream(t.Context(), r) {
			errs = append(errs, err)
		}
		require.Len(t, errs, 1)
		assert.ErrorIs(t, errs[0], generate.ErrInvalidRequest)
	}
	_, err := new(generate.Generator).Generate(t.Context(), generate.Request{Prompt: "a"})
	assert.ErrorContains(t, err, "get one from Load")
}

func TestACallerThatGoesAwayFreesItsPages(t *testing.T) {
	g, request := endless(t)
	for range g.Stream(t.Context(), request) {
		assert.Positive(t, g.Stats().CacheBytesInUse)
		break
	}
	awaitIdle(t, g)

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := g.Generate(ctx, request)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	awaitIdle(t, g)
}

func TestAReaderThatStallsHoldsUpNeitherOthersNorClose(t *testing.T) {
	g, request := open(t, fixture("llama")), generate.Request{Prompt: "On", MaxTokens: 300, IgnoreEnd: true}
	chunks := 0
	for _, err := range g.Stream(t.Context(), request) {
		require.NoError(t, err)
		if chunks++; chunks == 1 {
			assert.Len(t, must(g.Generate(t.Context(), generate.Request{Prompt: "Off", MaxTokens: 3, IgnoreEnd: true})).Tokens, 3)
			require.NoError(t, g.Close())
		}
	}
	assert.Equal(t, 300, chunks)
	_, err := g.Generate(t.Context(), request)
	assert.ErrorIs(t, err, model.ErrClosed)
}
