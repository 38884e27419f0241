package tokenizer_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/tokenizer"
)

func TestLoadAutoLetsTheConfigOverruleTheFile(t *testing.T) {
	const words = `"model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "a": 1, "A": 2, "Ġa": 3, "▁a": 4, "▁": 5}}`
	for _, c := range []struct {
		file, config, text string
		plain, auto        []int
	}{
		{`"normalizer": {"type": "BertNormalizer"}`, `{"tokenizer_class": "BertTokenizer", "do_lower_case": false}`, "A", []int{1}, []int{2}},
		{`"normalizer": null`, `{"tokenizer_class": "PreTrainedTokenizerFast", "do_lower_case": true}`, "A", []int{2}, []int{2}},
		{`"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}`, `{"tokenizer_class": "RobertaTokenizerFast", "add_prefix_space": true}`, "a", []int{1}, []int{3}},
		{`"pre_tokenizer": {"type": "Metaspace", "replacement": "▁"}`, `{"tokenizer_class": "XLMRobertaTokenizer"}`, "a ", []int{4, 5}, []int{4}},
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "tokenizer.json"), []byte("{"+c.file+","+words+"}"), 0o644))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "tokenizer_config.json"), []byte(c.config), 0o644))
		ids := func(loaded *tokenizer.Tokenizer, err error) []int {
			require.NoError(t, err)
			e, err := loaded.Encode(c.text)
			require.NoError(t, err)
			return e.IDs
		}
		assert.Equal(t, c.plain, ids(tokenizer.Load(dir)), c.config)
		assert.Equal(t, c.auto, ids(tokenizer.LoadAuto(dir)), c.config)
	}
}
