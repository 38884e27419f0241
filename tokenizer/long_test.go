package tokenizer_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/tokenizer"
)

func encode(t testing.TB, tok *tokenizer.Tokenizer, text string, opts ...tokenizer.Option) tokenizer.Encoding {
	encoding, err := tok.Encode(text, opts...)
	require.NoError(t, err)
	return encoding
}

// requireCut checks that a cut gives the start of the whole result.
func requireCut(t testing.TB, tok *tokenizer.Tokenizer, text string, limits ...int) {
	whole := encode(t, tok, text, tokenizer.WithoutSpecialTokens())
	for _, limit := range limits {
		cut := encode(t, tok, text, tokenizer.WithoutSpecialTokens(), tokenizer.WithMaxTokens(limit))
		n := min(limit, len(whole.IDs))
		require.Equal(t, whole.IDs[:n], cut.IDs, "cut at %d: %+q", limit, text)
		require.Equal(t, whole.Offsets[:n], cut.Offsets, "cut at %d: %+q", limit, text)
		require.Equal(t, n < len(whole.IDs), cut.Truncated)
	}
}

func TestStoppingEarlyChangesNothing(t *testing.T) {
	// Long runs of these bring the end of a prefix close to the last token that is kept.
	runs := []string{" ", "\n ", "\u3000", "\x01", "\u200b", "a", "\u0323", "7"}
	others := []string{"<mask>", "<|user turn|>", "<|end|>", "Café", "the", "'ll", "\n", "\u0334", " a b, c"}
	each(t, "testdata", func(t *testing.T, tok *tokenizer.Tokenizer, _ []recorded) {
		random := rand.New(rand.NewPCG(1, 2))
		for _, run := range runs {
			for range 3 {
				text := others[random.IntN(len(others))] + strings.Repeat(run, (1000+random.IntN(120))/len(run))
				for range 60 {
					text += others[random.IntN(len(others))]
				}
				requireCut(t, tok, text+strings.Repeat(" end", 1000), 1, 2, 3, 5, 8)
			}
		}
	})
}

func TestTheOddTokenGoesToTheLongerOfTwoLongTexts(t *testing.T) {
	tok := load(t, "testdata/vocab-bert")
	// The text with more tokens has fewer bytes.
	more, fewer := strings.Repeat(",", 5001), strings.Repeat(",   ", 5000)
	for _, c := range []struct {
		a, b string
		want []int
	}{
		{more, fewer, []int{0, 0, 0, 0, 0, 1, 1, 1}},
		{fewer, more, []int{0, 0, 0, 0, 1, 1, 1, 1}},
		{more, more, []int{0, 0, 0, 0, 1, 1, 1, 1}},
	} {
		got, err := tok.EncodePair(c.a, c.b, tokenizer.WithMaxTokens(8))
		require.NoError(t, err)
		require.Equal(t, c.want, got.TypeIDs)
	}
}

func TestALimitMustHoldTheSpecialTokens(t *testing.T) {
	tok := load(t, "testdata/bert")
	for _, n := range []int{-1, 0, 1} {
		_, err := tok.Encode("a", tokenizer.WithMaxTokens(n))
		require.ErrorContains(t, err, "allow at least 2")
	}
	got := encode(t, tok, "a", tokenizer.WithMaxTokens(2))
	require.Equal(t, []bool{true, true}, got.Special)
	require.True(t, got.Truncated)
	require.Equal(t, encode(t, tok, "a"), encode(t, tok, "a", tokenizer.WithMaxTokens(math.MaxInt)))
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAHugeTextWithALimitTakesLittleMemory(t *testing.T) {
	limit := tokenizer.WithMaxTokens(512)
	huge := strings.Repeat(paragraph, 100<<20/len(paragraph))
	for _, name := range []string{"bert", "roberta", "llama3", "xlmr"} {
		tok := load(t, "testdata/"+name)
		var got tokenizer.Encoding
		require.Less(t, allocated(func() { got = encode(t, tok, huge, limit) }), uint64(2<<20), name)
		require.Equal(t, encode(t, tok, huge[:4000], limit), got)
	}
}

func TestAHugeWordWithALimitIsReadOnlyInPart(t *testing.T) {
	tok, huge := load(t, "testdata/bert"), strings.Repeat("a", 100<<20)
	var got tokenizer.Encoding
	require.Less(t, allocated(func() { got = encode(t, tok, huge, tokenizer.WithMaxTokens(512)) }), uint64(len(huge)))
	require.Equal(t, encode(t, tok, huge[:1000]).IDs, got.IDs)
	require.True(t, got.Truncated)
}

// requireLinear compares a text with a 64th of it. Quadratic time would differ 4,096 times.
func requireLinear(t *testing.T, tok *tokenizer.Tokenizer, unit string, size int) {
	took := func(size int) time.Duration {
		text, start := strings.Repeat(unit, size/len(unit)), time.Now()
		encode(t, tok, text)
		return time.Since(start)
	}
	// A busy machine can slow any one try.
	for range 5 {
		if took(size) < 512*took(size/64) {
			return
		}
	}
	t.Fatalf("time is not linear on %d bytes of %q", size, unit)
}

func TestTimeIsLinearOnAMegabyteWithNoSpace(t *testing.T) {
	for _, name := range []string{"bert", "roberta", "xlmr"} {
		requireLinear(t, load(t, "testdata/"+name), "the", 1<<20)
	}
}

func TestTimeIsLinearInTextWithNoWords(t *testing.T) {
	each(t, "testdata", func(t *testing.T, tok *tokenizer.Tokenizer, _ []recorded) {
		for _, unit := range []string{"the", " ", "\u0301\u0323", "<|end"} {
			requireLinear(t, tok, unit, 32<<10)
		}
	})
}
