package tokenizer_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/tokenizer"
)

type files map[string]string

func write(t testing.TB, contents files) string {
	dir := t.TempDir()
	for name, content := range contents {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

const wordLevel = `"model": {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "?"}`

func TestLoadNamesWhatIsWrong(t *testing.T) {
	with := func(part string) files { return files{"tokenizer.json": "{" + part + ", " + wordLevel + "}"} }
	model := func(fields string) files { return files{"tokenizer.json": `{"model": {` + fields + `}}`} }
	split := func(regex string) files {
		return with(`"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "` + regex + `"}}`)
	}
	for want, contents := range map[string]files{
		`normalizer: type "Rot13"`:             with(`"normalizer": {"type": "Sequence", "normalizers": [{"type": "Rot13"}]}`),
		`pre_tokenizer: type "UnicodeScripts"`: with(`"pre_tokenizer": {"type": "UnicodeScripts"}`),
		`post_processor: type "Other"`:         with(`"post_processor": {"type": "Other"}`),
		`decoder: type "Other"`:                with(`"decoder": {"type": "Other"}`),
		`model: type "Other"`:                  model(`"type": "Other"`),
		`charsmap is damaged`:                  with(`"normalizer": {"type": "Precompiled", "precompiled_charsmap": "/////w=="}`),
		`"[X]" is not in special_tokens`:       with(`"post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "[X]"}}]}`),
		`the pattern "(" is not supported`:     split(`(`),
		`uses && inside a character class`:     split(`[a-z&&b]`),
		`uses \h`:                              split(`\\h+`),
		`dropout`:                              model(`"vocab": {"a": 0}, "merges": [], "dropout": 0.1`),
		`merge 1, ["a" "b"], needs a token`:    model(`"vocab": {"a": 0}, "merges": ["a b"]`),
		`unk_id is 4`:                          model(`"vocab": [["a", -1]], "unk_id": 4`),
		`model: it is missing`:                 {"tokenizer.json": `{}`},
		`tokenizer.json is damaged`:            {"tokenizer.json": `{"model": {`},
		`git lfs pull`:                         {"tokenizer.json": "version https://git-lfs.github.com/spec/v1\n"},
		`has no tokenizer.json`:                {"config.json": "{}"},
		`vocab.txt: it has no line "[UNK]"`:    {"vocab.txt": "a\n"},
		`vocab.txt: line 2 is not valid UTF-8`: {"vocab.txt": "[UNK]\n\xe9\n"},
		`set model_type`:                       {"vocab.json": `{"a": 0}`, "merges.txt": ""},
		`merges.txt: no such file`:             {"vocab.json": `{"a": 0}`, "config.json": `{"model_type": "gpt2"}`},
		`"BertJapaneseTokenizer" is supported only with a tokenizer.json`: {
			"vocab.txt": "[UNK]\n", "config.json": `{"model_type": "bert"}`,
			"tokenizer_config.json": `{"tokenizer_class": "BertJapaneseTokenizer"}`,
		},
	} {
		dir := write(t, contents)
		_, err := tokenizer.Load(dir)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, dir)
	}

	_, err := tokenizer.Load("testdata/absent")
	require.ErrorIs(t, err, os.ErrNotExist)
	_, err = tokenizer.Load("testdata/bert/tokenizer.json")
	require.ErrorContains(t, err, "name the folder that holds")
}

func TestFilesSavedOnWindowsLoad(t *testing.T) {
	for _, dir := range []string{"testdata/bert", "testdata/vocab-bert", "testdata/vocab-roberta"} {
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		contents := files{}
		for _, entry := range entries {
			data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			require.NoError(t, err)
			contents[entry.Name()] = "\ufeff" + strings.ReplaceAll(string(data), "\n", "\r\n")
		}
		matchPython(t, load(t, write(t, contents)), readCases(t, dir))
	}
}
