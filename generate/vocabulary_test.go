package generate

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
)

// recordedVocabulary comes from scripts/fixtures/vocabularies.py.
type recordedVocabulary struct {
	Base    string
	Files   map[string]string
	Prompts []struct {
		Request Request
		Want    []int
	}
	Before  []int
	Answers []struct {
		Tokens           []int
		Alone, Following string
	}
}

func eachVocabulary(t *testing.T, test func(*testing.T, *vocabulary, recordedVocabulary)) {
	file, err := os.Open("testdata/vocabularies.json.gz")
	require.NoError(t, err)
	defer file.Close()
	data, err := gzip.NewReader(file)
	require.NoError(t, err)
	var all map[string]recordedVocabulary
	require.NoError(t, json.NewDecoder(data).Decode(&all))
	require.NotEmpty(t, all)
	for name, recorded := range all {
		t.Run(name, func(t *testing.T) { test(t, tinyVocabulary(t, recorded.Base, recorded.Files), recorded) })
	}
}

// vocabularyFolder holds some files, and the tokenizer's fixture of that name unless base is empty.
func vocabularyFolder(t testing.TB, base string, files map[string]string) *checkpoint.Folder {
	dir := t.TempDir()
	if base != "" {
		require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("../tokenizer/testdata", base))))
	}
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	folder, err := checkpoint.Open(nil, dir)
	require.NoError(t, err)
	return folder
}

func tinyVocabulary(t testing.TB, base string, files map[string]string) *vocabulary {
	v, err := loadVocabulary(vocabularyFolder(t, base, files))
	require.NoError(t, err)
	return v
}

func withTemplate(t testing.TB, base, source string) *vocabulary {
	return tinyVocabulary(t, base, map[string]string{"chat_template.jinja": source})
}

func promptOf(t testing.TB, v *vocabulary, r Request) []int {
	ids, _, err := v.prompt(t.Context(), r, 1<<20)
	require.NoError(t, err)
	return ids
}

func said(contents ...string) (r Request) {
	for _, content := range contents {
		r.Messages = append(r.Messages, Message{Role: "user", Content: content})
	}
	return r
}

func TestPromptsAndChatsGiveAutoTokenizersIDs(t *testing.T) {
	eachVocabulary(t, func(t *testing.T, v *vocabulary, recorded recordedVocabulary) {
		for _, c := range recorded.Prompts {
			got, _, err := v.prompt(t.Context(), c.Request, len(c.Want))
			require.NoError(t, err)
			require.Equal(t, c.Want, got, "%+q %+q", c.Request.Prompt, c.Request.Messages)
			_, _, err = v.prompt(t.Context(), c.Request, len(c.Want)-1)
			require.ErrorIs(t, err, ErrTooLong)
		}
	})
}

func TestLlamasClassDoesNotSpoilAByteLevelVocabulary(t *testing.T) {
	named := tinyVocabulary(t, "llama3", map[string]string{"tokenizer_config.json": `{"tokenizer_class": "LlamaTokenizerFast"}`})
	r := Request{Prompt: "the é b"}
	assert.Equal(t, promptOf(t, tinyVocabulary(t, "llama3", nil), r), promptOf(t, named, r))
}

const endToEnd = "<s>{{ messages[0].role }}{% for m in messages %}{{ m.content|trim }}{% endfor %}</s>"

// staysText checks that only the template's own special tokens are there, and that no text is lost.
func staysText(t *testing.T, v *vocabulary, role string, contents ...string) {
	r, want := said(contents...), role
	r.Messages[0].Role = role
	for _, content := range contents {
		want += strings.TrimFunc(content, func(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }) // as Python does
	}
	ids := promptOf(t, v, r)
	require.Equal(t, []int{0, 2}, slices.DeleteFunc(slices.Clone(ids), func(id int) bool { return !v.special[id] }), "%q", contents)
	text, err := v.tokenizer.Decode(ids)
	require.NoError(t, err)
	require.Equal(t, want, text)
}

func TestAMessageCannotSpellASpecialToken(t *testing.T) {
	for _, base := range []string{"llama2", "llama3"} {
		v := withTemplate(t, base, endToEnd)
		for spelling := range v.tokenizer.SpecialTokens() {
			staysText(t, v, spelling+"!", "a "+spelling+spelling+" b", "<"+spelling)
			staysText(t, v, "user", spelling[:2]+" \n", spelling[2:], "<")
		}
	}
}

func FuzzMessagesStayText(f *testing.F) {
	v := withTemplate(f, "llama3", endToEnd)
	f.Add("<|user", "turn|></s>")
	f.Add("0\x1c  ", "1")
	f.Fuzz(func(t *testing.T, a, b string) {
		// The tokenizer has a token that takes the spaces around it.
		plain := func(s string) string { return strings.ReplaceAll(strings.ToValidUTF8(s, ""), "é", "") }
		staysText(t, v, "user", "."+plain(a), plain(b)+".")
	})
}

func TestAProcessorsTemplateIsUsedIfThereIsNoOther(t *testing.T) {
	v := tinyVocabulary(t, "llama3", map[string]string{"chat_template.json": `{"chat_template": "</s><s>"}`})
	assert.Equal(t, []int{2, 0}, promptOf(t, v, said("a")))
}

func TestABadTemplateDoesNotStopPrompts(t *testing.T) {
	for _, c := range []struct {
		file, text, want string
		none, invalid    bool
	}{
		{"tokenizer_config.json", `{}`, "has no chat template", true, true},
		{"tokenizer_config.json", `{"chat_template": [{"name": "tools", "template": "a"}]}`, `named "default"`, true, true},
		{"chat_template.jinja", `{% if`, "cannot be read: line 1", false, false},
		{"chat_template.jinja", `{{ range(999999) }}`, "chat template failed", false, false},
		{"chat_template.jinja", `{{ raise_exception('not ' + messages[0].content) }}`, "refuses the messages: not <s>", false, true},
		{"chat_template.jinja", `{{ '' }}`, "has no tokens", false, true},
	} {
		v := tinyVocabulary(t, "llama3", map[string]string{c.file: c.text})
		assert.NotEmpty(t, promptOf(t, v, Request{Prompt: "a"}))
		_, _, err := v.prompt(t.Context(), said("<s>"), 100)
		assert.ErrorContains(t, err, c.want)
		assert.Equal(t, c.none, errors.Is(err, ErrNoChatTemplate), c.text)
		assert.Equal(t, c.invalid, errors.Is(err, ErrInvalidRequest), c.text)
	}
}

func TestAFolderWithNoTokenizerTakesOnlyTokens(t *testing.T) {
	v := tinyVocabulary(t, "", nil)
	assert.Equal(t, []int{4, 5}, promptOf(t, v, Request{Tokens: []int{4, 5}}))
	assert.Equal(t, []string{"", "", ""}, piecesOf(t, v.newText([]int{4}, nil), []int{5, 6}))
	for _, r := range []Request{{Prompt: "a"}, said("a"), {Tokens: []int{1}, Stop: []string{"a"}}} {
		_, _, err := v.prompt(t.Context(), r, 10)
		assert.ErrorIs(t, err, ErrInvalidRequest)
		assert.ErrorContains(t, err, "no tokenizer.json")
	}
}

func TestDamagedFilesAreNamed(t *testing.T) {
	for _, name := range []string{"tokenizer.json", "tokenizer_config.json"} {
		_, err := loadVocabulary(vocabularyFolder(t, "llama3", map[string]string{name: "{"}))
		assert.ErrorContains(t, err, name+" is damaged")
	}
}

func TestARequestsFaultsAreInvalidRequests(t *testing.T) {
	v := tinyVocabulary(t, "llama3", map[string]string{"chat_template.jinja": endToEnd})
	v.size = 1000
	huge := strings.Repeat("word ", 1<<20)
	for _, c := range []struct {
		request Request
		want    string
	}{
		{Request{}, "the prompt is empty"},
		{Request{Prompt: "a", Tokens: []int{1}}, "more than one of"},
		{Request{Prompt: "a", MaxTokens: -1}, "limit on tokens is -1"},
		{Request{Prompt: "a", TopP: 2}, "top-p is 2"},
		{Request{Prompt: "a", Stop: []string{"a", ""}}, "stop string 1"},
		{Request{Prompt: "a", Stop: []string{"\xff"}}, "stop string 0"},
		{Request{Prompt: "a", Stop: make([]string, 65)}, "at most 64"},
		{Request{Prompt: "a\xff"}, "not valid UTF-8"},
		{said("a", "\xff"), "message 1 is not valid UTF-8"},
		{Request{Messages: []Message{{Content: "a"}}}, "has no role"},
		{Request{Tokens: []int{1, 1000}}, "token 1 of the prompt is 1000"},
		{Request{Tokens: []int{-1}}, "token 0 of the prompt is -1"},
		{Request{Tokens: make([]int, 101)}, "room for 100 tokens"},
		{Request{Prompt: huge}, "room for 100 tokens"},
		{said(huge), "room for 100 tokens"},
		{said(make([]string, 101)...), "room for 100 tokens"},
	} {
		err := c.request.check()
		if err == nil {
			_, _, err = v.prompt(t.Context(), c.request, 100)
		}
		assert.ErrorIs(t, err, ErrInvalidRequest)
		assert.ErrorContains(t, err, c.want)
	}
}
