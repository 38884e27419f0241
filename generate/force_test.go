package generate

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/decode/shape"
)

// A model that writes a choice as its tokenizer would must never be forced to write it otherwise.
func TestForcedTokensAreThoseOfTheTokenizer(t *testing.T) {
	choices := []string{
		"the quick brown fox is in the station", "the quick brown fox is in the state", "the quick brown fox is on the stair",
		"naïve 世界 and the others", "naïve 世纪 and then 世 the end", `{"name": "the thing", "count": 1234}`, "this is <s> or <|im_end|> as text",
	}
	for _, base := range []string{"llama2", "llama3", "qwen", "roberta"} {
		t.Run(base, func(t *testing.T) {
			v := tinyVocabulary(t, base, nil)
			size := 0
			for id := range 1 << 18 {
				if _, ok := v.tokenizer.Token(id); ok {
					size = id + 1
				}
			}
			v.shapes = shape.NewVocabulary(v.tokenizer, size, nil)
			plan, err := v.shapes.Plan(shape.Wish{Choices: choices, Spaced: true})
			require.NoError(t, err)
			forced, all := 0, 0
			for _, choice := range choices {
				want, err := v.tokenizer.Encode(choice, tokenize.Options{NoSpecial: true, SpecialAsText: true})
				require.NoError(t, err)
				b := v.newBond(plan.Start())
				for i, token := range want.IDs {
					require.True(t, b.allows(token), "token %d of %q", i, choice)
					if b.forces() {
						require.Equal(t, token, b.token, "token %d of %q", i, choice)
						forced++
					}
					b = b.after(token)
				}
				assert.True(t, b.complete())
				all += len(want.IDs)
			}
			assert.Greater(t, forced, all/2)
			assert.True(t, slices.ContainsFunc(choices, func(c string) bool { return len(tokenizeAfter(v.tokenizer, "", c)) < len(c) }), "it has merges")
		})
	}
}
