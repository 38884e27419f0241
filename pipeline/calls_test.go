package pipeline_test

import (
	"context"
	"image"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
)

// manyTexts returns texts of many lengths, some past any fixture's limit.
func manyTexts(count int) []string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = strings.Repeat("the cat, ", i*7%40) + string(rune('a'+i%26))
	}
	return texts
}

func TestAResultDoesNotDependOnItsNeighbours(t *testing.T) {
	for _, name := range []string{"mpnet", "modernbert_words"} {
		e, texts := open(t, pipeline.LoadEmbedder, fixture(name)), manyTexts(100)
		together := must(e.Embed(t.Context(), texts))
		assert.Greater(t, e.Stats().Batches, int64(5))
		var callers sync.WaitGroup
		for i := range texts {
			callers.Go(func() {
				if i%10 == 0 {
					_, err := e.Embed(t.Context(), []string{"fine", "caf\xe9"})
					assert.ErrorContains(t, err, "text 1")
				}
				alone, err := e.Embed(t.Context(), texts[i:i+1])
				if assert.NoError(t, err) {
					assert.InDeltaSlice(t, together[i], alone[0], 1e-6)
				}
			})
		}
		callers.Wait()
		assert.Zero(t, e.Stats().Waiting)
	}
}

func TestStatsCountTokensWithoutPadding(t *testing.T) {
	e := open(t, pipeline.LoadEmbedder, fixture("bert"))
	must(e.Embed(t.Context(), []string{"", "the the the"}))
	assert.Equal(t, pipeline.Stats{Batches: 1, Inputs: 2, Tokens: 7}, e.Stats())
}

func TestTheTokenizersConfigDecidesTheTokens(t *testing.T) {
	for want, values := range map[int64]map[string]any{
		5: {},
		4: {"model_max_length": nil, "max_len": 4},
		9: {"split_special_tokens": true},
	} {
		c := open(t, pipeline.LoadClassifier, edited(t, "distilbert_classifier", "tokenizer_config.json", values))
		must(c.Classify(t.Context(), []string{"the [SEP] the"}))
		assert.Equal(t, want, c.Stats().Tokens, values)
	}
}

func TestACallerCanLearnOfACutOrRefuseIt(t *testing.T) {
	texts := []string{"the", "the the the", "in", "in in in in"}
	var cut []int
	e := open(t, pipeline.LoadEmbedder, fixture("bert"), pipeline.WithMaxTokens(4), pipeline.OnTruncation(func(_ context.Context, i int) { cut = append(cut, i) }))
	vectors := must(e.Embed(t.Context(), append(texts, "the the")))
	assert.Equal(t, vectors[4], vectors[1])
	assert.Equal(t, []int{1, 3}, cut)
	assert.EqualValues(t, 2, e.Stats().Truncated)

	_, err := open(t, pipeline.LoadEmbedder, fixture("bert"), pipeline.WithMaxTokens(4), pipeline.WithoutTruncation()).Embed(t.Context(), texts)
	require.ErrorIs(t, err, pipeline.ErrTooLong)
	assert.ErrorContains(t, err, "has more than 4 tokens")
}

func TestPromptsAndShortVectors(t *testing.T) {
	whole := open(t, pipeline.LoadEmbedder, fixture("bert"))
	short := open(t, pipeline.LoadEmbedder, fixture("bert"), pipeline.WithDimensions(2), pipeline.WithPrompts("ask: ", "tell: "))
	want := must(whole.Embed(t.Context(), []string{"ask: cat", "tell: cat", "cat"}))
	for i, embed := range []func(context.Context, []string) ([][]float32, error){short.EmbedQueries, short.EmbedDocuments, short.Embed} {
		assert.Equal(t, [][]float32{want[i][:2]}, must(embed(t.Context(), []string{"cat"})))
	}
}

func TestOnlyThePromptNamedDocumentIsForDocuments(t *testing.T) {
	e := open(t, pipeline.LoadEmbedder, edited(t, "bert", "config_sentence_transformers.json", map[string]any{
		"prompts": map[string]string{"passage": "tell: "}, "default_prompt_name": "query",
	}))
	assert.Equal(t, must(e.Embed(t.Context(), []string{"cat"})), must(e.EmbedDocuments(t.Context(), []string{"cat"})))
}

func TestAHugeTextTakesLittleMemory(t *testing.T) {
	huge, ctx := strings.Repeat("The cat in. ", 100_000_000/12), t.Context()
	e, r := open(t, pipeline.LoadEmbedder, fixture("bert")), open(t, pipeline.LoadReranker, fixture("bert_reranker"))
	prompted, tagger := open(t, pipeline.LoadEmbedder, fixture("mpnet")), open(t, pipeline.LoadTagger, fixture("bert_tagger"))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.Equal(t, must(e.Embed(ctx, []string{huge[:5000]})), must(e.Embed(ctx, []string{huge})))
	assert.Equal(t, must(prompted.Embed(ctx, []string{huge[:5000]})), must(prompted.Embed(ctx, []string{huge})))
	assert.Equal(t, must(r.Score(ctx, "cat", []string{huge[:5000]})), must(r.Score(ctx, "cat", []string{huge})))
	assert.ErrorIs(t, errorOf(tagger.Tag(ctx, []string{huge})), pipeline.ErrTooLong)
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(50e6))
}

func TestALongTextIsTaggedToItsEnd(t *testing.T) {
	// With 30 tokens to a window and margins of 3, the windows of this text are its tokens from 0, 24 and 40.
	words := strings.Split(strings.Repeat("abcdefghijklmn", 5), "")
	tagger := open(t, pipeline.LoadTagger, edited(t, "bert_tagger", "config.json", map[string]any{
		"id2label": map[string]string{"0": "B-0", "1": "B-1", "2": "B-2", "3": "B-3", "4": "B-4"},
	}), pipeline.WithMaxTokens(32))
	tag := func(from, to int) []pipeline.Entity {
		return must(tagger.Tag(t.Context(), []string{strings.Join(words[from:to], " ")}))[0]
	}
	want, got := slices.Concat(tag(0, 30)[:27], tag(24, 54)[3:27], tag(40, 70)[11:]), tag(0, 70)
	require.Len(t, got, len(words))
	for i, entity := range got {
		want[i].Span.Start, want[i].Span.End = 2*i, 2*i+1
		assert.Equal(t, want[i], entity)
	}
}

func TestEdgesOfACall(t *testing.T) {
	e, images := open(t, pipeline.LoadEmbedder, fixture("bert")), open(t, pipeline.LoadImageClassifier, fixture("vit_classifier"))
	assert.Equal(t, [][]float32{}, must(e.Embed(t.Context(), nil)))
	assert.ErrorContains(t, errorOf(images.Classify(t.Context(), []image.Image{nil})), "image 0")
	assert.ErrorContains(t, errorOf(e.Embed(context.Context(nil), nil)), "the context is nil")
	assert.ErrorContains(t, errorOf(new(pipeline.Reranker).Score(t.Context(), "", nil)), "zero-value")

	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- errorOf(e.Embed(ctx, manyTexts(200_000))) }()
	require.Eventually(t, func() bool { return e.Stats().Batches > 0 }, time.Minute, time.Millisecond)
	cancel()
	require.ErrorIs(t, <-done, context.Canceled)
	assert.Less(t, e.Stats().Inputs, int64(200_000))

	require.NoError(t, e.Close())
	assert.ErrorIs(t, errorOf(e.Embed(t.Context(), []string{"cat"})), model.ErrClosed)
}
