package generate_test

import (
	"context"
	"encoding/json"
	"io/fs"
	"math"
	"os"
	"path/filepath"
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

// The checkpoints come from scripts/fixtures/encoder_decoders.py.

var translators = must(fs.Glob(os.DirFS(translator("")), "*"))

func translator(name string) string { return filepath.Join("testdata", "translators", name) }

func (a answer) ofSource() generate.Request {
	r := *a.Request
	if r.LogProbs = true; r.Prompt == "" {
		r.Tokens = a.Prompt
	}
	return r
}

// matchTranslations asks for each answer from eight callers, and then alone, with and without its source in the cache.
func matchTranslations(t *testing.T, g *generate.Generator, answers []answer, tolerance float64) {
	check := func(a answer, key string) generate.Result {
		r := a.ofSource()
		r.CacheKey = key
		result, err := g.Generate(t.Context(), r)
		assert.NoError(t, err)
		assert.Equal(t, []any{a.Tokens, len(a.Prompt)}, []any{result.Tokens, result.PromptTokens}, "%d beams", r.Beams)
		if r.Prompt != "" {
			assert.Equal(t, a.Text, result.Text)
		}
		var scores []float32
		for _, score := range result.LogProbs {
			scores = append(scores, score.LogProb)
		}
		assert.InDeltaSlice(t, a.LogProbs, scores, tolerance)
		return result
	}
	shared := make([]generate.Result, 8)
	together(8, func(i int) { shared[i] = check(answers[i%len(answers)], "") })
	for i, a := range answers {
		key := strings.Repeat("key", 1+i)
		assert.Equal(t, shared[i], check(a, key), "an answer's bits depend on its neighbours")
		assert.Equal(t, len(a.Prompt), check(a, key).CachedTokens)
	}
	assert.Zero(t, g.Stats().CacheBytesInUse)
}

func TestEncoderDecodersMatchTransformers(t *testing.T) {
	require.NotEmpty(t, translators)
	for _, name := range translators {
		t.Run(name, func(t *testing.T) {
			for _, r := range records(t, translator(name)) {
				matchTranslations(t, open(t, changed(t, translator(name), "config.json", r.Config)), r.Answers, 1e-4)
			}
		})
	}
}

func TestAnEncoderDecoderTakesAnAdapter(t *testing.T) {
	adapter := translator("t5/adapter")
	matchTranslations(t, open(t, translator("t5"), generate.WithAdapter(adapter)), records(t, adapter)[0].Answers, 1e-4)
}

func TestTheSourceIsAPromptOrOneMessage(t *testing.T) {
	const text = "The quick brown fox"
	g, words := open(t, translator("t5")), must(tokenizer.Load(translator("t5")))
	source := must(words.Encode(text)).IDs
	want := must(g.Generate(t.Context(), generate.Request{Tokens: source, MaxTokens: 12}))
	for _, r := range []generate.Request{{Prompt: text}, asking(text)} {
		r.MaxTokens, r.CacheKey = 12, ""
		assert.Equal(t, want, streamed(t, g, r))
		assert.Equal(t, len(source), must(g.CountTokens(r)))
	}
	assert.Greater(t, must(g.CountTokens(asking("<pad>"))), must(g.CountTokens(generate.Request{Prompt: "<pad>"})), "a message is text")

	stop := want.Text[len(want.Text)/2:][:1]
	stopped := must(g.Generate(t.Context(), generate.Request{Prompt: text, MaxTokens: 12, Stop: []string{stop}}))
	assert.Equal(t, want.Text[:strings.Index(want.Text, stop)], stopped.Text)

	sampled := generate.Request{Prompt: text, MaxTokens: 12, Temperature: 2, Seed: 1}
	assert.Equal(t, streamed(t, g, sampled), streamed(t, g, sampled))
	assert.NotEqual(t, want.Tokens, streamed(t, g, sampled).Tokens)

	for _, messages := range [][]generate.Message{{{Role: "system", Content: text}}, slices.Repeat(asking(text).Messages, 2)} {
		_, err := g.Generate(t.Context(), generate.Request{Messages: messages})
		assert.ErrorIs(t, err, generate.ErrNoChatTemplate)
		assert.ErrorContains(t, err, "reads one text")
	}
	_, err := g.LogProbs(t.Context(), source)
	assert.ErrorContains(t, err, "without a source")
}

// This checkpoint forces its first token, which no choice begins with.
func TestABoundAnswerFollowsAForcedToken(t *testing.T) {
	g := open(t, changed(t, translator("bart"), "generation_config.json", set{"min_length": 0}))
	for _, beams := range []int{1, 3} {
		free := must(g.Generate(t.Context(), generate.Request{Prompt: "A river", MaxTokens: 3, TopLogProbs: 1, Beams: beams}))
		bound := streamed(t, g, generate.Request{Prompt: "A river", Choices: []string{"fox", "dog"}, TopLogProbs: 1, Beams: beams})
		assert.Contains(t, []string{"fox", "dog"}, bound.Text)
		assert.Equal(t, free.LogProbs[1].Top, bound.LogProbs[0].Top)
	}
	result := must(g.Generate(t.Context(), generate.Request{Prompt: "A river", Schema: json.RawMessage(`{"type": "boolean"}`)}))
	assert.Contains(t, []string{"true", "false"}, result.Text)
}

func TestASourceAndItsAnswerEachHaveTheModelsLimit(t *testing.T) {
	g := open(t, translator("m2m_100"))
	require.Equal(t, 160, g.ContextLength())
	result := must(g.Generate(t.Context(), generate.Request{Tokens: make([]int, 160), IgnoreEnd: true}))
	assert.Equal(t, []any{159, generate.ReasonLength}, []any{len(result.Tokens), result.Reason})
	_, err := g.Generate(t.Context(), generate.Request{Tokens: make([]int, 161)})
	assert.ErrorIs(t, err, generate.ErrTooLong)

	apart := open(t, translator("marian_apart")) // Its encoder knows 90 tokens, and its decoder 70.
	must(apart.Generate(t.Context(), generate.Request{Tokens: []int{89}, MaxTokens: 1}))
	_, err = apart.Generate(t.Context(), generate.Request{Tokens: []int{90}})
	assert.ErrorContains(t, err, "knows only 0 to 89")

	endless := open(t, translator("t5"))
	assert.Equal(t, 16384, endless.ContextLength())
	_, err = endless.Generate(t.Context(), generate.Request{Tokens: make([]int, 16385)})
	assert.ErrorIs(t, err, generate.ErrTooLong)
	assert.ErrorContains(t, err, "WithCacheSize")
}

func TestALanguageIsNeverGuessed(t *testing.T) {
	const text = "Ein Haus"
	nllb := translator("m2m_100")
	g := open(t, nllb)
	for want, r := range map[string]generate.Request{
		"writes 3 languages":         {Prompt: text, SourceLanguage: "deu_Latn"},
		`no language "fr"; of its 3`: {Prompt: text, TargetLanguage: "fr"},
		`no language "German"`:       {Prompt: text, SourceLanguage: "German", TargetLanguage: "fra_Latn"},
		"nothing is added to Tokens": {Tokens: []int{5}, SourceLanguage: "deu_Latn"},
	} {
		_, err := g.Generate(t.Context(), r)
		assert.ErrorIs(t, err, generate.ErrInvalidRequest)
		assert.ErrorContains(t, err, want)
	}
	for _, dir := range []string{translator("t5"), translator("flan"), fixture("llama")} {
		_, err := open(t, dir).Generate(t.Context(), generate.Request{Tokens: []int{5}, TargetLanguage: "fra_Latn"})
		assert.ErrorContains(t, err, "no codes for languages")
	}

	ask := func(g *generate.Generator, target string) []int {
		return must(g.Generate(t.Context(), generate.Request{Prompt: text, TargetLanguage: target, MaxTokens: 5})).Tokens
	}
	french, german := ask(g, "fra_Latn"), ask(g, "deu_Latn")
	for _, own := range []*generate.Generator{
		open(t, changed(t, nllb, "generation_config.json", set{"forced_bos_token_id": french[0]})),
		open(t, changed(t, nllb, "tokenizer_config.json", set{"tgt_lang": "fra_Latn"})),
	} {
		assert.Equal(t, [][]int{french, german}, [][]int{ask(own, ""), ask(own, "deu_Latn")})
	}
}

func TestAnEncoderDecoderThatCannotRunIsRefused(t *testing.T) {
	load := func(name, file string, values set, options ...generate.Option) error {
		_, err := generate.Load(changed(t, translator(name), file, values), options...)
		return err
	}
	for want, err := range map[string]error{
		"decoder_start_token_id is []":                  load("t5", "generation_config.json", set{"decoder_start_token_id": nil, "bos_token_id": nil}),
		"decoder_start_token_id is [90]":                load("t5", "generation_config.json", set{"decoder_start_token_id": 90}),
		"neither have a draft":                          load("t5", "config.json", nil, generate.WithDraft(translator("t5"))),
		"holds no page":                                 load("t5", "config.json", nil, generate.WithCacheSize(1)),
		`no use for the weight "encoder.block.1.`:       load("t5", "config.json", set{"num_layers": 1}),
		`no use for the weight "decoder.block.1.`:       load("t5", "config.json", set{"num_decoder_layers": 1}),
		"cannot share the distances up to 3":            load("t5", "config.json", set{"relative_attention_max_distance": 3}),
		"do not make 3 heads":                           load("bart", "config.json", set{"encoder_attention_heads": 3}),
		`"decoder.layers.2.self_attn.q_proj.weight" is`: load("bart", "config.json", set{"decoder_layers": math.MaxInt}),
		"no sinusoids":                                  load("m2m_100", "config.json", set{"max_position_embeddings": 1 << 40}),
	} {
		assert.ErrorContains(t, err, want)
	}
}

// crowd asks for the answers to several sources at once, some of them twice, and cancels others meanwhile.
func crowd(t *testing.T, g *generate.Generator, answers []answer) {
	together(16, func(i int) {
		a, ctx := answers[i%len(answers)], t.Context()
		r := a.ofSource()
		r.CacheKey = []string{"", "a", "a"}[i%3]
		if i >= 12 {
			ctx, cancel := context.WithCancel(ctx)
			for range g.Stream(ctx, r) {
				cancel()
			}
			cancel()
			return
		}
		result, err := g.Generate(ctx, r)
		assert.NoError(t, err)
		assert.Equal(t, a.Tokens, result.Tokens)
	})
	awaitIdle(t, g)
}

func TestSourcesTakeTurnsInASmallCache(t *testing.T) {
	page := open(t, translator("t5")).Stats().CacheLimit / 512
	g := open(t, translator("t5"), generate.WithCacheSize(16*page))
	crowd(t, g, records(t, translator("t5"))[0].Answers)
	assert.LessOrEqual(t, g.Stats().CacheBytes, 16*page)
}

func TestSourcesTakeTurnsWhenMemoryIsShort(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	e := must(engine.Init(engine.Config{MemoryLimit: memoryLimit}))
	g, answers := open(t, translator("t5")), records(t, translator("t5"))[0].Answers
	must(g.Generate(t.Context(), generate.Request{Tokens: []int{5}, MaxTokens: 1, CacheKey: "key"}))
	leave(t, e, 8*g.Stats().CacheBytes)
	crowd(t, g, answers)
	_, err := g.Generate(t.Context(), generate.Request{Tokens: make([]int, 64*20)})
	assert.ErrorIs(t, err, engine.ErrOutOfMemory)
}
