package tokenize

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
)

// staticLikeBERT has words of each length around those that the short way takes at once.
func staticLikeBERT(t testing.TB, lowers bool, added string) *Static {
	vocabulary := map[string]int{}
	for _, token := range strings.Fields("[UNK] [MASK] a b A e é 1 12 ab Ab , . [ ] - 東 ##a ##b ##B ##1 ##e " +
		"abababa abababab ababababa abababababab ababababababa abababababababab ababababababababa") {
		vocabulary[token] = len(vocabulary)
	}
	listed, err := json.Marshal(vocabulary)
	require.NoError(t, err)
	file := fmt.Appendf(nil, `{"normalizer": {"type": "BertNormalizer", "lowercase": %t}, "pre_tokenizer": {"type": "BertPreTokenizer"},
		"added_tokens": [%s], "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
		"max_input_chars_per_word": 20, "vocab": %s}}`, lowers, added, listed)
	folder, err := checkpoint.Open(fstest.MapFS{checkpoint.TokenizerFile: {Data: file}}, ".")
	require.NoError(t, err)
	s, err := LoadStatic(folder)
	require.NoError(t, err)
	return s
}

func FuzzTheShortWayGivesTheSameIDs(f *testing.F) {
	const mask = `{"content": "[MASK]", "special": true, "lstrip": true}, {"content": "<a-b>", "normalized": true}`
	short := []*Static{staticLikeBERT(f, true, mask), staticLikeBERT(f, false, mask)}
	usual := []*Static{staticLikeBERT(f, true, `{"content": "ba"}`), staticLikeBERT(f, true, `{"content": ", a"}`)}
	for i := range short {
		require.NotNil(f, short[i].ascii)
		require.Nil(f, usual[i].ascii)
	}
	parts := []string{"a", "Ab", "aB1", "12", " ", "\n", ",", "?", "[MASK]", "<A-b>", "[", "é", "\u0301", "東", "\x00", "\v", "\u00a0", "@", "`", "{", "/:"}
	for _, first := range parts {
		f.Add(first, first+strings.Join(parts, first), 200)
		f.Add("", strings.Join(parts, first+" "), 9)
	}
	for size := range 24 {
		f.Add("", strings.Repeat("aB", 12)[:size]+"."+strings.Repeat("ab", 12)[:size], 100)
	}
	f.Fuzz(func(t *testing.T, prompt, text string, limit int) {
		limit = 1 + (limit%300+300)%300
		for _, s := range append(short, usual...) {
			want, wantErr := s.Encode(text, Options{Prompt: prompt, MaxTokens: &limit, NoSpecial: true})
			r, err := s.Reader(limit)
			require.NoError(t, err)
			ids, truncated, err := r.Append([]int{7}, prompt, text)
			r.Release()
			if require.Equal(t, wantErr != nil, err != nil); err == nil {
				assert.Equal(t, append([]int{7}, want.IDs...), ids)
				assert.Equal(t, want.Truncated, truncated)
			}
		}
	})
}
