package pipeline_test

import (
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
)

// partsOf checks that the parts cover the text in order.
func partsOf(t *testing.T, e *pipeline.Embedder, text string, overlap int) (parts []string) {
	t.Helper()
	start, covered := -1, 0
	for _, span := range must(e.Split(text, overlap)) {
		require.True(t, start < span.Start && span.Start <= covered && covered < span.End, "%v after %d to %d", span, start, covered)
		require.True(t, overlap > 0 || span.Start == covered)
		start, covered = span.Start, span.End
		parts = append(parts, text[span.Start:span.End])
	}
	require.Equal(t, len(text), covered)
	return parts
}

func TestSplitCutsAtTheStrongestPlace(t *testing.T) {
	// There is room for 16 tokens. "the", "in", a letter, an ideograph and a mark of punctuation are each one.
	e := open(t, pipeline.LoadEmbedder, fixture("bert"), pipeline.WithMaxTokens(18))
	for name, want := range map[string][]string{
		"nothing":                 nil,
		"spaces":                  {" \n"},
		"all that fits":           {"a b c d. E f\n\ng h i j k l m n o"},
		"paragraphs":              {"The the. The in.\n\n", "The the. The the in in. The the in.\r\n \r\n", "The the the the the"},
		"sentences":               {"In the the the. In the\nthe the! ", "The the, the in the in"},
		"a heading":               {"The\n\nIn in in in in in in. ", "The the the the the the the the the"},
		"quotes":                  {"In \"the the?\" ", "The the the the the the the the the the the the"},
		"abbreviations":           {"In the the! ", "The Dr. In the e.g. the the the"},
		"lines":                   {"the the\nthe the\n", "the, the the the the the the the the the the the the"},
		"clauses":                 {"the the, ", "the the the the the the the the the the the the the the"},
		"words":                   {"abcde fghij klmno ", "pqrst"},
		"a long word":             {"abcdefghijklmnop", "qrst"},
		"Chinese":                 {"東京天気。「東京天気！」", "東京天気、東京天気"},
		"Hindi":                   {"क ख ग घ। ", "क ख ग घ क ख ग घ क ख ग घ"},
		"a letter and its accent": {"abcdefghijklmnoe\u0301", "qrst"},
	} {
		assert.Equal(t, want, partsOf(t, e, strings.Join(want, ""), 0), name)
	}
	assert.Equal(t, []string{"a b c d e f g h i j k l m n o p ", "n o p q r"}, partsOf(t, e, "a b c d e f g h i j k l m n o p q r", 3))
	assert.Equal(t, []string{"a b c d e f g h i j k lmn op ", "op q r"}, partsOf(t, e, "a b c d e f g h i j k lmn op q r", 3))
}

func TestNoPartIsTruncated(t *testing.T) {
	random := rand.New(rand.NewPCG(25, 25))
	pieces := []string{" ", " ", "the", "fox", ". ", "The", "\n", "\n\n", "東京。", "🙂", "e\u0301", "[SEP]", "</s>", "1234", strings.Repeat(" ", 90), strings.Repeat("z", 120)}
	for _, name := range []string{"bert", "mpnet", "gemma3_embedder", "static_model2vec", "static_sentence", "static_left", "static_halves"} {
		e := open(t, pipeline.LoadEmbedder, fixture(name), pipeline.WithMaxTokens(48), pipeline.WithoutTruncation())
		for _, overlap := range []int{0, 0, 1, 7, 25} {
			var text strings.Builder
			for range 200 {
				text.WriteString(pieces[random.IntN(len(pieces))])
			}
			parts := partsOf(t, e, text.String(), overlap)
			require.NoError(t, errorOf(e.Embed(t.Context(), parts)), name)
			require.NoError(t, errorOf(e.EmbedQueries(t.Context(), parts)), name)
			require.NoError(t, errorOf(e.EmbedDocuments(t.Context(), parts)), name)
			for _, part := range parts {
				require.True(t, utf8.ValidString(part))
			}
		}
	}
}

func TestSplitWorksInProportionToTheText(t *testing.T) {
	for _, name := range []string{"bert", "mpnet", "static_model2vec"} {
		e := open(t, pipeline.LoadEmbedder, fixture(name))
		for _, unit := range []string{"a", " ", "東", "\u0301", "A. ", "\n\n-"} {
			allocated := func(bytes int) uint64 {
				var before, after runtime.MemStats
				text := strings.Repeat(unit, bytes/len(unit))
				runtime.ReadMemStats(&before)
				partsOf(t, e, text, 10)
				runtime.ReadMemStats(&after)
				return after.TotalAlloc - before.TotalAlloc
			}
			// Tokenizing allocates for each byte that it reads, so this measures the work. Its square would grow 64 times.
			assert.Less(t, allocated(80_000), 16*allocated(10_000)+10<<20, "%s: %q", name, unit)
		}
	}
}

func TestSplitRefusesWhatItCannotDo(t *testing.T) {
	e := open(t, pipeline.LoadEmbedder, fixture("bert"), pipeline.WithMaxTokens(10))
	assert.ErrorContains(t, errorOf(e.Split("cat", 8)), "must be from 0 to 7")
	assert.ErrorContains(t, errorOf(e.Split("cat", -1)), "must be from 0 to 7")
	assert.ErrorContains(t, errorOf(e.Split(strings.Repeat("in ", 100)+"\xff", 0)), "UTF-8 at byte 300")
	assert.ErrorContains(t, errorOf(new(pipeline.Embedder).Split("", 0)), "zero-value")
	require.NoError(t, e.Close())
	assert.ErrorIs(t, errorOf(e.Split("cat", 0)), model.ErrClosed)

	e = open(t, pipeline.LoadEmbedder, fixture("bert"), pipeline.WithMaxTokens(4), pipeline.WithPrompts("in in in ", ""))
	assert.ErrorContains(t, errorOf(e.Split("cat", 0)), "the prompt leaves no room")
	e = open(t, pipeline.LoadEmbedder, fixture("modernbert_words"), pipeline.WithMaxTokens(4))
	assert.ErrorIs(t, errorOf(e.Split("a🙂", 0)), pipeline.ErrTooLong)
}
