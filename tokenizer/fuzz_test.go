package tokenizer_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/tokenizer"
)

func requireSound(t *testing.T, text string, got tokenizer.Encoding) {
	require.Len(t, got.TypeIDs, len(got.IDs))
	require.Len(t, got.Special, len(got.IDs))
	require.Len(t, got.Offsets, len(got.IDs))
	for _, span := range got.Offsets {
		require.True(t, utf8.ValidString(text[span.Start:span.End]), "%v splits a character", span)
	}
}

func FuzzEncode(f *testing.F) {
	var all []*tokenizer.Tokenizer
	for i, dir := range folders(f, "testdata") {
		all = append(all, load(f, dir))
		for _, c := range readCases(f, dir)[:8] {
			f.Add(uint8(i), c.Texts[0], uint8(c.MaxTokens))
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, text string, limit uint8) {
		tok := all[int(which)%len(all)]
		got, err := tok.Encode(text)
		if !utf8.ValidString(text) {
			require.ErrorContains(t, err, "not valid UTF-8")
			return
		}
		require.NoError(t, err)
		requireSound(t, text, got)
		decoded, err := tok.Decode(got.IDs)
		require.NoError(t, err)
		require.True(t, utf8.ValidString(decoded))
		requireCut(t, tok, strings.Repeat(text, 1+6000/(1+len(text))), 1+int(limit%48))
	})
}

func FuzzLoad(f *testing.F) {
	names := []string{"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "vocab.txt", "vocab.json", "merges.txt"}
	for i, name := range names {
		paths, err := filepath.Glob(filepath.Join("testdata", "*", name))
		require.NoError(f, err)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			require.NoError(f, err)
			f.Add(uint8(i), string(data))
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, content string) {
		contents := files{"vocab.txt": "[UNK]\nthe\n", "vocab.json": `{"t": 0, "h": 1, "th": 2}`, "merges.txt": "t h\n"}
		name := names[int(which)%len(names)]
		if name == "vocab.json" || name == "merges.txt" {
			contents["config.json"] = `{"model_type": "roberta"}`
		}
		contents[name] = content
		tok, err := tokenizer.Load(write(t, contents))
		if err != nil {
			return
		}
		const text = "\x01 The ﬁrst <mask> cafe\u0301's 今天 12\n"
		if got, err := tok.EncodePair(text, text, tokenizer.WithMaxTokens(33)); err == nil {
			requireSound(t, text, got)
			_, _ = tok.Decode(got.IDs) // a template may name ids that the vocabulary lacks
		}
	})
}
