package tokenizer_test

import (
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/tokenizer"
)

func TestInvalidUTF8IsAnErrorThatSaysWhere(t *testing.T) {
	tok := load(t, "testdata/bert")
	_, err := tok.Encode("\ufffd caf\xe9")
	require.ErrorContains(t, err, "the text is not valid UTF-8 at byte 7 (0xe9)")
	_, err = tok.EncodePair("a", strings.Repeat("a ", 5000)+"\xff", tokenizer.WithMaxTokens(8))
	require.ErrorContains(t, err, "the second text is not valid UTF-8 at byte 10000")
}

func TestDecodeRefusesAnIDOutsideTheVocabulary(t *testing.T) {
	tok := load(t, "testdata/bert")
	for _, id := range []int{-1, 100000, math.MaxInt} {
		_, err := tok.Decode([]int{5, id})
		require.ErrorContains(t, err, "at index 1 is not in the vocabulary")
		_, ok := tok.Token(id)
		require.False(t, ok)
	}
}

func TestAMissingUnknownTokenFailsOnlyTheTextThatNeedsIt(t *testing.T) {
	tok := load(t, write(t, files{"tokenizer.json": `{"pre_tokenizer": {"type": "Whitespace"}, ` + wordLevel + `}`}))
	_, err := tok.Encode("a b")
	require.ErrorContains(t, err, "cannot spell what is at byte 2")
	_, err = tok.Encode("a a")
	require.NoError(t, err)
}

func TestOneTokenizerServesManyGoroutines(t *testing.T) {
	each(t, "testdata", func(t *testing.T, tok *tokenizer.Tokenizer, cases []recorded) {
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				for _, c := range cases {
					got, err := c.encode(tok)
					assert.NoError(t, err)
					assert.Equal(t, c.want(), got)
				}
			})
		}
		callers.Wait()
	})
}

func TestSpecialTokensAreTextOnlyInTheirSpans(t *testing.T) {
	tok := load(t, "testdata/qwen")
	within := tokenizer.WithSpecialTokensAsTextIn
	got, err := tok.Encode("<s><s><s>", within([]tokenizer.Span{{Start: 3, End: 4}}))
	require.NoError(t, err)
	asText, err := tok.Encode("<s>", tokenizer.WithSpecialTokensAsText())
	require.NoError(t, err)
	start := encode(t, tok, "<s>").IDs
	require.Len(t, start, 1)
	assert.Equal(t, slices.Concat(start, asText.IDs, start), got.IDs)

	_, err = tok.Encode("abc", within([]tokenizer.Span{{Start: 2, End: 3}, {Start: 0, End: 1}}))
	assert.ErrorContains(t, err, "in order")
	_, err = tok.EncodePair("a", "b", within([]tokenizer.Span{{End: 1}}))
	assert.ErrorContains(t, err, "one text")
}
