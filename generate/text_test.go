package generate

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
)

// piecesOf has a piece for each token up to a stop, and then what was held back.
func piecesOf(t testing.TB, text *text, tokens []int) (pieces []string) {
	for _, token := range tokens {
		piece, stopped, err := text.add(token)
		require.NoError(t, err)
		require.True(t, utf8.ValidString(piece), "%q", piece)
		if pieces = append(pieces, piece); stopped {
			break
		}
	}
	return append(pieces, text.flush())
}

func tokensOf(t testing.TB, v *vocabulary, text string) []int {
	encoding, err := v.tokenizer.Encode(text, tokenize.Options{NoSpecial: true})
	require.NoError(t, err)
	return encoding.IDs
}

func TestPiecesJoinToWhatPythonDecodes(t *testing.T) {
	eachVocabulary(t, func(t *testing.T, v *vocabulary, recorded recordedVocabulary) {
		for _, c := range recorded.Answers {
			require.Equal(t, c.Alone, strings.Join(piecesOf(t, v.newText(nil, nil), c.Tokens), ""), c.Tokens)
			require.Equal(t, c.Following, strings.Join(piecesOf(t, v.newText(recorded.Before, nil), c.Tokens), ""), c.Tokens)
		}
	})
}

func TestTextEndsBeforeTheFirstStopString(t *testing.T) {
	eachVocabulary(t, func(t *testing.T, v *vocabulary, recorded recordedVocabulary) {
		random := rand.New(rand.NewPCG(1, 2))
		for _, c := range recorded.Answers[:len(recorded.Prompts)] {
			whole := []rune(c.Alone)
			for range min(5, len(whole)) {
				start := random.IntN(len(whole))
				stop := string(whole[start:min(start+1+random.IntN(9), len(whole))])
				want, _, _ := strings.Cut(c.Alone, stop)
				pieces := piecesOf(t, v.newText(nil, []string{string(whole[start/2:]) + "never", stop}), c.Tokens)
				require.Equal(t, want, strings.Join(pieces, ""), "%q in %q", stop, c.Alone)
			}
		}
	})
}

func TestOnlyWhatIsUncertainIsHeldBack(t *testing.T) {
	v := tinyVocabulary(t, "llama3", nil)
	require.Len(t, tokensOf(t, v, "🦉"), 3)
	var tokens []int
	for _, r := range "1🦉22342" {
		tokens = append(tokens, tokensOf(t, v, string(r))...)
	}
	assert.Equal(t, []string{"1", "", "", "🦉", "", "2", "", "234", "", "2"}, piecesOf(t, v.newText(nil, []string{"235"}), tokens))
}

func TestAStopStringInByteTokensStopsAtOnce(t *testing.T) {
	v := tinyVocabulary(t, "llama2", nil)
	before := len(tokensOf(t, v, "a\x01\x02"))
	pieces := piecesOf(t, v.newText(nil, []string{"\x02"}), tokensOf(t, v, "a\x01\x02\x03\x04 b"))
	assert.Len(t, pieces, before+1)
	assert.Equal(t, "a\x01", strings.Join(pieces, ""))
}

func TestTheWindowStaysSmallThroughBrokenCharacters(t *testing.T) {
	v := tinyVocabulary(t, "llama3", nil)
	text, start := v.newText(nil, nil), tokensOf(t, v, "🦉")[:2]
	var got strings.Builder
	for _, token := range slices.Repeat(start, 500) {
		piece, _, err := text.add(token)
		require.NoError(t, err)
		got.WriteString(piece)
		require.LessOrEqual(t, len(text.window), 2*recentTokens)
	}
	assert.Equal(t, strings.Repeat(unfinished, 500), got.String()+text.flush())
}

func TestPiecesJoinToATextWhoseSpacesAreCleanedUp(t *testing.T) {
	v := tinyVocabulary(t, "llama2", map[string]string{
		"tokenizer.json": `{"decoder": {"type": "Metaspace", "replacement": "▁"}, "model": {"type": "WordLevel",
			"vocab": {"▁": 0, "▁a": 1, ".": 2, "▁.": 3, "'": 4, "▁'": 5, "▁n": 6, "t": 7, "s": 8}}}`,
		"tokenizer_config.json": `{"clean_up_tokenization_spaces": true}`,
	})
	assert.Equal(t, []string{"a", "", ".", "", "", "n't", "", " "}, piecesOf(t, v.newText(nil, nil), []int{1, 0, 2, 6, 4, 7, 0}))
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		tokens := make([]int, 30)
		for i := range tokens {
			tokens[i] = random.IntN(9)
		}
		want, err := v.tokenizer.Decode(tokens)
		require.NoError(t, err)
		require.Equal(t, want, strings.Join(piecesOf(t, v.newText(nil, nil), tokens), ""), tokens)
	}
}
