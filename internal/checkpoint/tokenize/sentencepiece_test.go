package tokenize_test

import (
	"maps"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
)

const models = "testdata/sentencepiece/"

func TestSentencePieceModelsLoadAsByAutoTokenizer(t *testing.T) { matchAutoTokenizer(t, models) }

// recordedWith returns the first of the recorded folders whose settings have some text.
func recordedWith(t testing.TB, text string) folder {
	for _, f := range recordedIn(t, models+"folders.json.gz", models) {
		if strings.Contains(f.Files["config.json"]+f.Files["tokenizer_config.json"], text) {
			return f.folder
		}
	}
	panic(text)
}

func spellings(tok *tokenize.Tokenizer, ids []int) (all []string) {
	for _, id := range ids {
		spelling, _ := tok.Token(id)
		all = append(all, spelling)
	}
	return all
}

func TestLanguagesAreMarkedAsEachClassDoes(t *testing.T) {
	for _, c := range []struct{ settings, source, target, frame, first string }{
		{"Nllb", "deu_Latn", "fra_Latn", "deu_Latn </s>", "fra_Latn"},
		{"Nllb", "", "fra_Latn", "eng_Latn </s>", "fra_Latn"},
		{"legacy_behaviour\": true", "deu_Latn", "", "</s> deu_Latn", ""},
		{"__fr__", "de", "zu", "__de__ </s>", "__zu__"},
		{"MBart50", "sl_SI", "de_DE", "sl_SI </s>", "de_DE"},
		{"ro_RO", "de_DE", "en_XX", "</s> de_DE", "en_XX"},
		{"marian", "", "fra", ">>fra<< </s>", ""},
	} {
		tok := must(recordedWith(t, c.settings).load(t))
		before := must(tok.Encode("", tokenize.Options{}))
		marked, first, err := tok.WithLanguages(c.source, c.target)
		require.NoError(t, err)
		assert.Equal(t, strings.Fields(c.frame), spellings(tok, must(marked.Encode("", tokenize.Options{})).IDs))
		assert.Equal(t, []string{c.first}, spellings(tok, []int{first}))
		assert.Equal(t, before, must(tok.Encode("", tokenize.Options{})), "the first tokenizer is unchanged")
	}
}

func TestAnUnknownLanguageIsAnError(t *testing.T) {
	for _, c := range []struct{ settings, source, target, want string }{
		{"Nllb", "", "fr", `no language "fr"; of its 3, the nearest are fra_Latn`},
		{"__fr__", "deu_Latn", "en", "the nearest are de, "},
		{"marian", "en", "fra", "takes no source language"},
		{"t5", "", "fr", "no token for any language"},
	} {
		_, _, err := must(recordedWith(t, c.settings).load(t)).WithLanguages(c.source, c.target)
		assert.ErrorContains(t, err, c.want)
	}
	f := recordedWith(t, "MBart50")
	f.Files["tokenizer_config.json"] = `{"tokenizer_class": "MBart50Tokenizer", "src_lang": "xx"}`
	_, err := must(f.load(t)).Encode("a", tokenize.Options{})
	assert.ErrorContains(t, err, `src_lang in tokenizer_config.json: the tokenizer has no language "xx"`)
}

func TestAModelThatIsRunGivesOffsets(t *testing.T) {
	const text = ">>fra<<  The ﬁn\tharbour </s>今"
	tok := must(recordedWith(t, "marian").load(t))
	covered := make([]byte, len(text))
	for _, span := range must(tok.Encode(text, tokenize.Options{})).Offsets {
		copy(covered[span.Start:], text[span.Start:span.End])
	}
	assert.Equal(t, ">>fra<<\x00\x00The ﬁn\tharbour\x00</s>今", string(covered), "only the spaces that it drops belong to no token")
}

func TestATextIsTidiedAlikeInPieces(t *testing.T) {
	tok := must(recordedWith(t, "marian").load(t))
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune("    ''nvrest.a")), 1, 3, -1), 4, 20).Draw(t, "pieces")
		var got, tidy, rest string
		for _, piece := range pieces {
			tidy, rest = tok.TidyStart(rest + piece)
			got += tidy
		}
		require.Equal(t, tok.Tidy(strings.Join(pieces, "")), got+tok.Tidy(rest))
	})
}

func TestBadSentencePieceFoldersAreNamed(t *testing.T) {
	model := string(must(os.ReadFile(models + "t5.model")))
	t5, marian := `{"model_type": "t5"}`, `{"model_type": "marian"}`
	for _, c := range []struct {
		files files
		want  string
	}{
		{files{"config.json": t5, "spiece.model": ""}, "spiece.model: it is cut short, damaged or not a SentencePiece model"},
		{files{"config.json": t5, "spiece.model": "IQ== 0\nIg== 1\n"}, "not a SentencePiece model"},
		{files{"config.json": t5, "spiece.model": model + "\x12\x02\x18\x04"}, "only Unigram and BPE"},
		{files{"config.json": t5, "spm.model": model}, "needs spiece.model"},
		{files{"spiece.model": model}, "set tokenizer_class"},
		{files{"config.json": `{"model_type": "pegasus"}`, "spiece.model": model}, `"pegasus" is supported only with a tokenizer.json`},
		{files{"config.json": marian, "source.spm": model}, "needs vocab.json"},
		{files{"config.json": marian, "vocab.json": `{"a": 0}`}, "needs source.spm"},
		{files{"config.json": marian, "source.spm": model, "vocab.json": `{"a": 0}`}, "lacks its unknown token"},
		{files{"config.json": marian, "source.spm": model + "\x12\x03\xc0\x01\x01", "vocab.json": `{"<unk>": 0}`}, "treat_whitespace_as_suffix"},
	} {
		_, err := folder{Files: c.files}.load(t)
		assert.ErrorContains(t, err, c.want)
	}
	for size := 0; size < len(model); size += 7 {
		_, err := folder{Files: files{"config.json": t5, "spiece.model": model[:size]}}.load(t)
		require.ErrorContains(t, err, "cut short", size)
	}
}

func TestAModelOfAnUnknownClassIsNoTokenizer(t *testing.T) {
	for class, want := range map[string]bool{"LlamaTokenizer": true, "InternLM2Tokenizer": false} {
		all := fstest.MapFS{"tokenizer.model": {}, "tokenizer_config.json": {Data: []byte(`{"tokenizer_class": "` + class + `"}`)}}
		assert.Equal(t, want, tokenize.Present(must(checkpoint.Open(all, "."))))
	}
}

func FuzzSentencePiece(f *testing.F) {
	var folders []folder
	for _, recorded := range recordedIn(f, models+"folders.json.gz", models) {
		for name, path := range recorded.Copies {
			if recorded.Files["tokenizer.json"] == "" && name != "target.spm" {
				f.Add(uint8(len(folders)), must(os.ReadFile(path)), "The ﬁn  e\u0301 Bob今 >>a<<")
				folders = append(folders, recorded.folder)
			}
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, model []byte, text string) {
		chosen := folders[int(which)%len(folders)]
		chosen.Files = maps.Clone(chosen.Files)
		for name := range chosen.Copies {
			chosen.Files[name] = string(model)
		}
		tok, err := chosen.load(t)
		if err != nil {
			return
		}
		if got, err := tok.Encode(text, tokenize.Options{}); err == nil {
			_, _ = tok.Decode(got.IDs)
			for _, span := range got.Offsets {
				require.True(t, 0 <= span.Start && span.Start <= span.End && span.End <= len(text), span)
			}
		}
	})
}
