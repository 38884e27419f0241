package pipeline_test

import (
	"context"
	"image"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func TestANilImageIsAnError(t *testing.T) {
	images := open(t, pipeline.LoadImageClassifier, fixture("vit_classifier"))
	assert.ErrorContains(t, errorOf(images.Classify(t.Context(), []image.Image{nil})), "image 0")
}
