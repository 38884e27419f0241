package tokenizer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/tokenizer"
)

func TestOnlyLoadAutoFollowsTheSettings(t *testing.T) {
	dir := write(t, files{
		"tokenizer.json": `{"normalizer": {"type": "BertNormalizer"}, "pre_tokenizer": {"type": "Whitespace"},
			"model": {"type": "WordLevel", "unk_token": "[UNK]", "vocab": {"[UNK]": 0, "a": 1, "A": 2, "b": 3, "[CLS]": 4, "[SEP]": 5}}}`,
		"tokenizer_config.json": `{"tokenizer_class": "BertTokenizer", "do_lower_case": false, "truncation_side": "left"}`,
	})
	auto, err := tokenizer.LoadAuto(dir)
	require.NoError(t, err)
	assert.Equal(t, []int{4, 2, 5}, encode(t, auto, "A b b A", tokenizer.WithMaxTokens(3)).IDs)
	assert.Equal(t, []int{1, 3, 3}, encode(t, load(t, dir), "A b b A", tokenizer.WithMaxTokens(3)).IDs)
}
