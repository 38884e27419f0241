package tokenizer_test

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/tokenizer"
)

// recorded is a call and Python's result, from scripts/fixtures/tokenizer_cases.py.
type recorded struct {
	Texts                         []string
	MaxTokens                     int
	WithoutSpecial, SpecialAsText bool

	IDs, TypeIDs, Offsets []int
	Special               []bool
	Truncated             bool
	Decoded               string
}

func (c recorded) encode(tok *tokenizer.Tokenizer) (tokenizer.Encoding, error) {
	var opts []tokenizer.Option
	if c.MaxTokens > 0 {
		opts = append(opts, tokenizer.WithMaxTokens(c.MaxTokens))
	}
	if c.WithoutSpecial {
		opts = append(opts, tokenizer.WithoutSpecialTokens())
	}
	if c.SpecialAsText {
		opts = append(opts, tokenizer.WithSpecialTokensAsText())
	}
	if len(c.Texts) == 2 {
		return tok.EncodePair(c.Texts[0], c.Texts[1], opts...)
	}
	return tok.Encode(c.Texts[0], opts...)
}

func (c recorded) want() tokenizer.Encoding {
	spans := make([]tokenizer.Span, len(c.IDs))
	for i := range spans {
		spans[i] = tokenizer.Span{Start: c.Offsets[2*i], End: c.Offsets[2*i+1]}
	}
	return tokenizer.Encoding{IDs: c.IDs, TypeIDs: c.TypeIDs, Offsets: spans, Special: c.Special, Truncated: c.Truncated}
}

func readCases(t testing.TB, dir string) []recorded {
	file, err := os.Open(filepath.Join(dir, "cases.json.gz"))
	require.NoError(t, err)
	defer file.Close()
	data, err := gzip.NewReader(file)
	require.NoError(t, err)
	var cases []recorded
	require.NoError(t, json.NewDecoder(data).Decode(&cases))
	require.NotEmpty(t, cases)
	return cases
}

// folders lists the tokenizers under root.
func folders(t testing.TB, root string) []string {
	dirs, err := filepath.Glob(filepath.Join(root, "*", "cases.json.gz"))
	require.NoError(t, err)
	require.NotEmpty(t, dirs)
	for i := range dirs {
		dirs[i] = filepath.Dir(dirs[i])
	}
	return dirs
}

func load(t testing.TB, dir string) *tokenizer.Tokenizer {
	tok, err := tokenizer.Load(dir)
	require.NoError(t, err)
	return tok
}

func each(t *testing.T, root string, test func(t *testing.T, tok *tokenizer.Tokenizer, cases []recorded)) {
	for _, dir := range folders(t, root) {
		t.Run(filepath.Base(dir), func(t *testing.T) { test(t, load(t, dir), readCases(t, dir)) })
	}
}

func matchPython(t *testing.T, tok *tokenizer.Tokenizer, cases []recorded) {
	size := 0
	for i, c := range cases {
		got, err := c.encode(tok)
		require.NoError(t, err)
		require.Equal(t, c.want(), got, "case %d, cut at %d: %+q", i, c.MaxTokens, c.Texts)
		decoded, err := tok.Decode(c.IDs)
		require.NoError(t, err)
		require.Equal(t, c.Decoded, decoded, "case %d", i)
		for _, text := range c.Texts {
			size += len(text)
		}
	}
	t.Logf("%d cases, %d bytes", len(cases), size)
}

func TestTinyTokenizersMatchPython(t *testing.T) { each(t, "testdata", matchPython) }
