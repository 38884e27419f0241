package tokenize_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
)

const bases = "../../../tokenizer/testdata"

type files = map[string]string

// folder is one of the tiny tokenizers, with more files and with other parts in its tokenizer.json.
type folder struct {
	Base    string
	Files   files
	Copies  files // the paths of more files, by their names
	Changes map[string]json.RawMessage
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// load reads the folder from memory.
func (f folder) load(t testing.TB) (*tokenize.Tokenizer, error) {
	all := fstest.MapFS{}
	if f.Base != "" {
		for _, path := range must(filepath.Glob(filepath.Join(bases, f.Base, "*"))) {
			all["in/"+filepath.Base(path)] = &fstest.MapFile{Data: must(os.ReadFile(path))}
		}
	}
	for name, path := range f.Copies {
		all["in/"+name] = &fstest.MapFile{Data: must(os.ReadFile(path))}
	}
	for name, text := range f.Files {
		all["in/"+name] = &fstest.MapFile{Data: []byte(text)}
	}
	if len(f.Changes) > 0 {
		var parts map[string]json.RawMessage
		file := all["in/tokenizer.json"]
		require.NoError(t, json.Unmarshal(file.Data, &parts))
		maps.Copy(parts, f.Changes)
		file.Data = must(json.Marshal(parts))
	}
	return tokenize.Load(must(checkpoint.Open(all, "in")))
}

func configured(t testing.TB, base, config string) *tokenize.Tokenizer {
	tok, err := folder{Base: base, Files: files{"tokenizer_config.json": config}}.load(t)
	require.NoError(t, err)
	return tok
}

// recordedFolder has AutoTokenizer's results, from scripts/fixtures/auto_tokenizers.py.
type recordedFolder struct {
	folder
	Lowers   bool
	Settings tokenize.Settings
	Calls    []recordedCall
}

type recordedCall struct {
	Texts                 []string
	MaxTokens             *int
	IDs, TypeIDs, Offsets []int
	Decoded               string
}

func (c recordedCall) check(t *testing.T, tok *tokenize.Tokenizer) {
	o := tokenize.Options{MaxTokens: c.MaxTokens}
	got, err := tok.Encode(c.Texts[0], o)
	if len(c.Texts) == 2 {
		got, err = must(tok.Pairs(c.Texts[0], o)).Encode(c.Texts[1])
	}
	require.NoError(t, err)
	require.Equal(t, c.IDs, got.IDs, "%+q", c.Texts)
	if c.TypeIDs != nil { // The classes that run SentencePiece give neither these nor offsets.
		require.Equal(t, c.TypeIDs, got.TypeIDs, "%+q", c.Texts)
	}
	if c.MaxTokens == nil {
		for i, span := range got.Offsets[:len(c.Offsets)/2] {
			require.Equal(t, c.Offsets[2*i:][:2], []int{span.Start, span.End}, "token %d of %+q", i, c.Texts)
		}
		require.Equal(t, c.Decoded, must(tok.Decode(got.IDs)))
	}
}

// recordedIn reads a file of results. Its folders copy their files from dir.
func recordedIn(t testing.TB, results, dir string) (all []recordedFolder) {
	file := must(os.Open(results))
	defer file.Close()
	require.NoError(t, json.NewDecoder(must(gzip.NewReader(file))).Decode(&all))
	require.NotEmpty(t, all)
	for _, f := range all {
		for name, path := range f.Copies {
			f.Copies[name] = filepath.Join(dir, path)
		}
	}
	return all
}

func matchAutoTokenizer(t *testing.T, dir string) {
	match(t, recordedIn(t, filepath.Join(dir, "folders.json.gz"), dir))
}

func match(t *testing.T, all []recordedFolder) {
	for i, f := range all {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Logf("%s %s %.300s %s lowers: %v", f.Base, f.Copies, f.Files, f.Changes, f.Lowers)
			tok, err := f.load(t)
			require.NoError(t, err)
			require.Equal(t, f.Settings, tok.Settings)
			if f.Lowers {
				tok.Lowercase()
			}
			for _, c := range f.Calls {
				c.check(t, tok)
			}
		})
	}
}

func TestFoldersLoadAsByAutoTokenizer(t *testing.T) { matchAutoTokenizer(t, "testdata") }

func TestAClassDoesNotSpoilAVocabularyOfAnotherKind(t *testing.T) {
	const text = "The harbour é  froze"
	for class, base := range map[string]string{"Llama": "llama3", "Gemma": "qwen", "Bert": "xlmr", "Qwen2": "wordlevel", "XLMRoberta": "roberta"} {
		named := configured(t, base, `{"tokenizer_class": "`+class+`Tokenizer"}`)
		assert.Equal(t, must(configured(t, base, "{}").Encode(text, tokenize.Options{})), must(named.Encode(text, tokenize.Options{})), class)
	}
}

func TestSettingsMayHaveWhatOnlyPythonWrites(t *testing.T) {
	tok := configured(t, "bert", `{"model_max_length": Infinity, "unused": NaN, "truncation_side": "left"}`)
	assert.Zero(t, tok.Limit)
	assert.True(t, tok.CutsLeft)
}

func TestBadSettingsAreNamed(t *testing.T) {
	for config, want := range map[string]string{
		`[]`:                         "tokenizer_config.json is damaged",
		`{"eos_token": 3}`:           "eos_token",
		`{"add_prefix_space": "no"}`: "tokenizer_config.json is damaged",
		`{"truncation_side": "top"}`: `set it to "left" or "right"`,
		`{"tokenizer_class": "BertTokenizer", "cls_token": null}`: "cls_token is empty",
	} {
		_, err := folder{Base: "bert", Files: files{"tokenizer_config.json": config}}.load(t)
		assert.ErrorContains(t, err, want)
	}
}

func TestChatTemplatesComeFromTheFirstFileThatHasThem(t *testing.T) {
	const own, listed, processors = `{"chat_template": "own"}`, `{"chat_template": [{"name": "tool_use", "template": "t"}]}`, `{"chat_template": "p"}`
	for _, c := range []struct {
		files files
		want  tokenize.ChatTemplates
	}{
		{nil, tokenize.ChatTemplates{}},
		{files{"chat_template.jinja": "\ufefffile", "tokenizer_config.json": own}, tokenize.ChatTemplates{Sources: files{"default": "file"}}},
		{files{"chat_template.json": processors, "tokenizer_config.json": own}, tokenize.ChatTemplates{Sources: files{"default": "own"}}},
		{files{"tokenizer_config.json": listed}, tokenize.ChatTemplates{Sources: files{"tool_use": "t"}, Listed: true}},
		{files{"chat_template.json": processors}, tokenize.ChatTemplates{Sources: files{"default": "p"}, OfProcessor: true}},
	} {
		assert.Equal(t, c.want, must(must(folder{Base: "qwen", Files: c.files}.load(t)).ChatTemplates()))
	}
	_, err := configured(t, "qwen", `{"chat_template": 3}`).ChatTemplates()
	assert.ErrorContains(t, err, "neither a template nor a list")
}

func FuzzSettings(f *testing.F) {
	f.Add(`{"tokenizer_class": "Qwen2Tokenizer", "extra_special_tokens": {"a_token": {"content": "a"}}}`, `{"additional_special_tokens": [null, "b"]}`)
	f.Add(`{"tokenizer_class": "RobertaTokenizer", "truncation_side": "left", "auto_map": [null], "added_tokens_decoder": {"9": "x"}}`, `null`)
	f.Fuzz(func(t *testing.T, config, special string) {
		tok, err := folder{Base: "qwen", Files: files{"tokenizer_config.json": config, "special_tokens_map.json": special}}.load(t)
		if err == nil {
			got := must(tok.Encode("a b <s> x", tokenize.Options{MaxTokens: new(4)}))
			require.LessOrEqual(t, len(got.IDs), 4)
		}
	})
}
