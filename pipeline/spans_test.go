package pipeline

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
)

func TestAnAnswerIsWholeWordsWithoutTheirSpacesAndPunctuation(t *testing.T) {
	// As SentencePiece does, it takes all that lies between two spaces for a word.
	const file = `{"pre_tokenizer": {"type": "Metaspace", "replacement": "▁"}, "model": {"type": "Unigram", "unk_id": 0, "vocab":
		[["?", 0], ["▁in", -1], ["▁Par", -1], ["is", -1], [",", -1], ["▁", -1], ["東京", -1], ["です", -1]]}}`
	folder, err := checkpoint.Open(fstest.MapFS{checkpoint.TokenizerFile: {Data: []byte(file)}}, ".")
	require.NoError(t, err)
	tokenizer, err := tokenize.LoadPlain(folder)
	require.NoError(t, err)
	const text = "in Paris, 東京です"
	tokens, err := tokenizer.Part("", text, tokenize.Options{})
	require.NoError(t, err)
	for ends, want := range map[[2]int]string{{1, 1}: "Paris", {2, 2}: "Paris", {0, 3}: "in Paris,", {4, 4}: "", {4, 5}: "東京", {6, 6}: "です"} {
		span := wholeWords(text, tokens, ends[0], ends[1])
		assert.Equal(t, want, text[span.Start:span.End])
	}
}
