package tokenize_test

import (
	"encoding/json"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
)

const sentence = "The harbour froze early that year, and 12 ferries stayed in port. "

func cuttingLeft(t *testing.T, base string) *tokenize.Tokenizer {
	tok := must(folder{Base: base}.load(t))
	tok.CutsLeft = true
	return tok
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestACutOnTheLeftGivesTheEndOfTheWholeResult(t *testing.T) {
	// How a long run is grouped may depend on where it starts, which is then before the first window.
	runs := []string{" ", "\n ", "\x01", "a", "\u0323", "1234567", "今", "'s", "<|end|>", sentence}
	others := []string{"<mask>", "<|user turn|>", "<|end|>", "Café", "the", "'ll", "\n", "\u0334", " a b, c"}
	for _, path := range must(filepath.Glob(filepath.Join(bases, "*"))) {
		tok, random := cuttingLeft(t, filepath.Base(path)), rand.New(rand.NewPCG(1, 2))
		for _, run := range runs {
			for _, after := range []int{0, 3, 60} {
				text := strings.Repeat("start ", 800) + strings.Repeat(run, (1100+random.IntN(400))/len(run))
				for range after {
					text += others[random.IntN(len(others))]
				}
				whole := must(tok.Encode(text, tokenize.Options{NoSpecial: true}))
				for _, limit := range []int{1, 3, 8, 40} {
					cut := must(tok.Encode(text, tokenize.Options{NoSpecial: true, MaxTokens: &limit}))
					from := max(0, len(whole.IDs)-limit)
					require.Equal(t, whole.IDs[from:], cut.IDs, "%s cut at %d: %+q", path, limit, text)
					require.Equal(t, whole.Offsets[from:], cut.Offsets, "%s cut at %d: %+q", path, limit, text)
					require.Equal(t, from > 0, cut.Truncated)
				}
			}
		}
	}
}

func TestACutOnTheLeftGroupsARunFromItsStart(t *testing.T) {
	tok := must(folder{Base: "llama3", Changes: map[string]json.RawMessage{
		"model":        []byte(`{"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "7": 1, "77": 2, "777": 3, "=": 4, "===": 5}}`),
		"added_tokens": []byte(`[{"content": "==="}]`),
		"truncation":   []byte(`{"direction": "Left"}`),
	}}.load(t))
	for unit, endings := range map[string][]int{"7": {3, 1, 2}, "=": {5, 4, 0}} {
		for over, want := range endings {
			got := must(tok.Encode(strings.Repeat(unit, 30_000+over), tokenize.Options{NoSpecial: true, MaxTokens: new(1)}))
			assert.Equal(t, []int{want}, got.IDs, "%s with %d over", unit, over)
		}
	}
}

func TestSpansOfPlainTextCountFromTheStartOfACutText(t *testing.T) {
	tok, text := cuttingLeft(t, "qwen"), strings.Repeat(sentence, 200)+"<s><s>"
	o := tokenize.Options{TextSpans: []tokenize.Span{{Start: len(text) - 1, End: len(text)}}}
	whole := must(tok.Encode(text, o))
	o.MaxTokens = new(6)
	assert.Equal(t, whole.IDs[len(whole.IDs)-6:], must(tok.Encode(text, o)).IDs)
}

func TestAHugeTextAfterAPromptTakesLittleMemoryOnEitherSide(t *testing.T) {
	huge, short := strings.Repeat(sentence, 400_000), strings.Repeat(sentence, 100)
	for _, base := range []string{"bert", "roberta", "llama3", "xlmr"} {
		for _, left := range []bool{false, true} {
			tok := must(folder{Base: base}.load(t))
			tok.CutsLeft = left
			tok.Lowercase()
			var got tokenize.Encoding
			used := allocated(func() { got = must(tok.Encode(huge, tokenize.Options{MaxTokens: new(512), Prompt: "Ask: "})) })
			assert.Less(t, used, uint64(2<<20), base)
			assert.Equal(t, must(tok.Encode("Ask: "+short, tokenize.Options{MaxTokens: new(512)})).IDs, got.IDs, base)
		}
	}
}

// turns counts the calls that did heavy work.
type turns struct{ taken, ended int }

func (c *turns) take() (func(), error) {
	c.taken++
	return func() { c.ended++ }, nil
}

func TestOnlyHeavyWorkWaitsForATurn(t *testing.T) {
	tok := must(folder{Base: "bert"}.load(t))
	for text, want := range map[string]int{
		sentence: 0, strings.Repeat(sentence, 10_000): 0, strings.Repeat("a", 200_000): 1, strings.Repeat(sentence, 50_000): 1,
	} {
		var c turns
		must(tok.Encode(text, tokenize.Options{MaxTokens: new(512), Turn: c.take}))
		assert.Equal(t, turns{want, want}, c, len(text))
	}
	refusal := errors.New("no")
	_, err := tok.Encode(strings.Repeat(sentence, 1000), tokenize.Options{Turn: func() (func(), error) { return nil, refusal }})
	assert.ErrorIs(t, err, refusal)
}

func TestTheFirstTextIsReadOnceForAllItsPairs(t *testing.T) {
	// This query has 40 tokens, and counting them takes reading all of it.
	query := strings.Repeat(","+strings.Repeat(" ", 5000), 40)
	for _, left := range []bool{false, true} {
		tok := must(folder{Base: "vocab-bert"}.load(t))
		tok.CutsLeft = left
		var c turns
		pairs := must(tok.Pairs(query, tokenize.Options{MaxTokens: new(8), Turn: c.take}))
		for commas := 1; commas < 80; commas++ {
			// Of the 5 places, the odd one goes to the longer text, and in a tie to the second.
			want := min(commas, 2)
			if commas >= 40 {
				want = 3
			}
			got := must(pairs.Encode(strings.Repeat(",", commas)))
			require.Len(t, got.IDs, 8)
			require.Equal(t, []int{0, 1}, got.TypeIDs[6-want:][:2], commas)
		}
		assert.LessOrEqual(t, c.taken, 4, "once for its tokens, and up to 7, 28 and 112 for their count")
	}
}

func TestPairsAreSafeToShare(t *testing.T) {
	tok, query := must(folder{Base: "bert"}.load(t)), strings.Repeat(sentence, 40)
	o := tokenize.Options{MaxTokens: new(21)}
	pairs := must(tok.Pairs(query, o))
	var callers sync.WaitGroup
	for i := range 16 {
		callers.Go(func() {
			document := strings.Repeat(sentence, 5*i)
			assert.Equal(t, must(tok.EncodePair(query, document, o)), must(pairs.Encode(document)))
		})
	}
	callers.Wait()
}
