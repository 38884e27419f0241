package generate_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// A checkpoint is its own draft in these tests. The draft is rounded, so it is right often but not always.

const cardSchema = `{"type": "object", "additionalProperties": false, "required": ["given_name", "tags", "état"], "properties": {
	"given_name": {"type": "string", "maxLength": 12},
	"tags": {"type": "array", "items": {"enum": ["north", "north-east", "south"]}, "minItems": 3, "maxItems": 4},
	"état": {"type": "boolean"}}}`

// usual is about what guessing costs a model of 1.7B parameters in int8, with a draft of 135M.
var usual = scheduler.Prices{Guesses: slices.Repeat([]float64{0.06}, 63), Draft: 0.1}

// varied has requests of every sort. The biases make a random model repeat itself, so that quotations come true.
func varied() []generate.Request {
	few := map[int]float64{70: 100, 71: 100}
	requests := []generate.Request{
		{},
		{LogitBias: few},
		{LogitBias: few, TopLogProbs: 3, Stop: []string{"hhhhhhhhhhhh", "gggggggggggg"}},
		{Temperature: 0.3, Seed: 5, TopLogProbs: 1, PresencePenalty: 0.5, FrequencyPenalty: 0.1},
		{Temperature: 1, TopK: 3, Seed: 6, LogitBias: few, RepetitionPenalty: 1.2},
		{Schema: json.RawMessage(cardSchema)},
		{Schema: json.RawMessage(cardSchema), Temperature: 1, Seed: 7, LogProbs: true},
		{Choices: []string{"the first of two long answers", "the first and last"}, Temperature: 2, Seed: 8},
	}
	for i := range requests {
		r := &requests[i]
		r.Prompt, r.MaxTokens, r.IgnoreEnd = strings.Repeat("On and on. ", 1+i), 130, r.Schema == nil && r.Choices == nil
		r.CacheKey = []string{"", "key"}[i%2]
	}
	return requests
}

// streamed joins a stream's chunks, and checks them against its result.
func streamed(t *testing.T, g *generate.Generator, r generate.Request) generate.Result {
	var joined, whole generate.Result
	for c, err := range g.Stream(t.Context(), r) {
		assert.NoError(t, err)
		joined.Text, joined.Tokens, joined.LogProbs = joined.Text+c.Text, append(joined.Tokens, c.Tokens...), append(joined.LogProbs, c.LogProbs...)
		if c.Result != nil {
			whole = *c.Result
		}
	}
	joined.Reason, joined.PromptTokens, whole.CachedTokens = whole.Reason, whole.PromptTokens, 0
	assert.Equal(t, whole, joined)
	return whole
}

func unguessed(t *testing.T, g *generate.Generator, requests []generate.Request) (results []generate.Result) {
	for _, r := range requests {
		results = append(results, must(g.GenerateAt(t.Context(), r, scheduler.Prices{})).Result)
	}
	require.Zero(t, g.Stats().Guessed)
	return results
}

func TestGuessingChangesNoTokenAndNoBitOfALogProb(t *testing.T) {
	for name, precision := range map[string]model.Precision{"llama": model.AsExported, "gemma3_text": model.Int8, "qwen3_5": model.AsExported, "lfm2": model.Int8} {
		dir, requests := fixture(name), varied()
		plain := open(t, dir, generate.WithPrecision(precision))
		want := unguessed(t, plain, requests)
		for way, options := range map[string][]generate.Option{
			"quoting":         nil,
			"a good draft":    {generate.WithDraft(dir)},
			"a useless draft": {generate.WithDraft(fixture("mistral"))},
			"a small cache":   {generate.WithDraft(dir), generate.WithCacheSize(plain.Stats().CacheLimit / 256 * 7)},
		} {
			t.Run(name+", "+way, func(t *testing.T) {
				g := open(t, dir, append(options, generate.WithPrecision(precision))...)
				for i, r := range requests {
					assert.Equal(t, want[i], streamed(t, g, r), "request %d alone", i)
				}
				together(len(requests), func(i int) { assert.Equal(t, want[i], streamed(t, g, requests[i]), "request %d", i) })
				stats := g.Stats()
				assert.Positive(t, stats.Kept)
				assert.Greater(t, stats.Guessed, stats.Kept)
				assert.Zero(t, stats.CacheBytesInUse)
			})
		}
	}
}

func TestEachKeptGuessSavesAStep(t *testing.T) {
	const tokens = 200
	for way, c := range map[string]struct {
		draft   string
		request generate.Request
	}{
		"quoting":          {"", generate.Request{LogitBias: map[int]float64{70: 100}}},
		"a draft":          {fixture("llama"), generate.Request{FrequencyPenalty: 2}},
		"a draft, sampled": {fixture("llama"), generate.Request{FrequencyPenalty: 2, Temperature: 0.1, Seed: 1}},
	} {
		g := open(t, fixture("llama"), generate.WithDraft(c.draft))
		c.request.Prompt, c.request.MaxTokens, c.request.IgnoreEnd = "On", tokens, true
		result := must(g.GenerateAt(t.Context(), c.request, usual))
		stats := g.Stats()
		assert.EqualValues(t, tokens, stats.Steps+stats.Kept, way)
		assert.EqualValues(t, result.PromptTokens-1, stats.Tokens-stats.Steps-stats.Guessed, way)
		assert.Greater(t, stats.Kept, int64(tokens*3/4), way)
	}
}

func TestGuessingStopsWhereItDoesNotPay(t *testing.T) {
	g := open(t, fixture("llama"), generate.WithDraft(fixture("gpt2")))
	const tokens = 390
	r := generate.Request{Prompt: "On", MaxTokens: tokens, IgnoreEnd: true, Temperature: 1, Seed: 1}
	asked := must(g.GenerateAt(t.Context(), r, usual)).DraftSteps
	stats := g.Stats()
	assert.Less(t, float64(stats.Steps)+float64(stats.Guessed)*usual.Guesses[0]+float64(asked)*usual.Draft, 1.03*tokens)
}

func TestAnEarlierAnswerFeedsNoGuess(t *testing.T) {
	g := open(t, fixture("llama"))
	for range 2 {
		// No token comes twice, so only another text could tell what follows it.
		must(g.Generate(t.Context(), generate.Request{Tokens: []int{1}, CacheKey: "key", MaxTokens: 50, IgnoreEnd: true, RepetitionPenalty: 1e6}))
	}
	assert.Zero(t, g.Stats().Guessed)
}

// padded copies the llama checkpoint, with more rows in its table of words than the tokenizer has tokens.
func padded(t *testing.T) string {
	dir := changed(t, fixture("llama"), "config.json", set{"vocab_size": 300})
	path := filepath.Join(dir, "model.safetensors")
	weights := must(arrayio.Load(ndtest.NewManager(t), path))
	words := weights["model.embed_tokens.weight"]
	weights["model.embed_tokens.weight"] = ndarray.Cat(0, words, words.Narrow(0, 0, 300-262).MulScalar(-1))
	require.NoError(t, arrayio.Save(path, weights))
	return dir
}

func TestADraftMayBePaddedOtherwiseOrHaveAShorterContext(t *testing.T) {
	short := changed(t, fixture("llama"), "config.json", set{"max_position_embeddings": 30})
	for _, c := range []struct {
		model, draft string
		prompt       []int
	}{{padded(t), fixture("llama"), []int{299, 5}}, {fixture("llama"), padded(t), []int{5}}, {fixture("llama"), short, []int{5}}} {
		g := open(t, c.model, generate.WithDraft(c.draft))
		r := generate.Request{Tokens: c.prompt, MaxTokens: 100, IgnoreEnd: true, RepetitionPenalty: 1e6}
		assert.Equal(t, unguessed(t, g, []generate.Request{r})[0], must(g.GenerateAt(t.Context(), r, usual)).Result)
		assert.Positive(t, g.Stats().Kept)
	}
}

func TestADraftWithAnotherVocabularyIsRefused(t *testing.T) {
	respelled, untokenized := changed(t, fixture("llama"), "config.json", nil), padded(t)
	file := filepath.Join(respelled, "tokenizer.json")
	text := strings.NewReplacer(`"a":`, `"b":`, `"b":`, `"a":`).Replace(string(must(os.ReadFile(file))))
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	require.NoError(t, os.Remove(filepath.Join(untokenized, "tokenizer.json")))
	before := must(engine.Get()).Stats().NativeBytes
	for want, draft := range map[string]string{`is "b", and not "a"`: respelled, "has 300 tokens, and the model's has 262": untokenized, "no config.json": t.TempDir()} {
		_, err := generate.Load(fixture("llama"), generate.WithDraft(draft))
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "the draft")
	}
	assert.Equal(t, before, must(engine.Get()).Stats().NativeBytes)
}

func TestADraftFailsNoRequestUnderTheMemoryLimit(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	e := must(engine.Init(engine.Config{MemoryLimit: memoryLimit}))
	g := open(t, fixture("qwen3"), generate.WithDraft(fixture("qwen3")))
	must(g.Generate(t.Context(), repeating(0, 1, 1)))
	page := g.Stats().CacheBytes
	requests := []generate.Request{repeating(1, 20, 230), repeating(2, 100, 150), repeating(3, 200, 50)}
	want := unguessed(t, g, requests)
	leave(t, e, 4*page+page/2)
	for _, callers := range []int{1, 3} {
		together(callers, func(i int) { assert.Equal(t, want[i], streamed(t, g, requests[i])) })
	}
}
