package pipeline_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/pipeline"
)

// chatCases comes from scripts/fixtures/messages.py.
type chatCases struct {
	Query                string
	Texts                []string
	Embedders, Rerankers map[string]struct {
		Files                       map[string]string
		Vectors, Queries, Documents [][]float32
		Scores                      []float32
	}
}

func readChatCases(t *testing.T) (c chatCases) {
	require.NoError(t, json.Unmarshal(must(os.ReadFile(fixture("messages/cases.json"))), &c))
	require.NotEmpty(t, c.Embedders)
	require.NotEmpty(t, c.Rerankers)
	return c
}

// chatFolder copies the tiny decoder, and writes some files over it.
func chatFolder(t *testing.T, layers ...map[string]string) string {
	return overlaid(t, "messages/checkpoint", layers...)
}

func overlaid(t *testing.T, name string, layers ...map[string]string) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(fixture(name))))
	for _, files := range layers {
		for name, text := range files {
			path := filepath.Join(dir, name)
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		}
	}
	return dir
}

func chatTemplate(source string) map[string]string {
	return map[string]string{"chat_template.jinja": source}
}

func TestEmbeddersUseTheChatTemplateAsInPython(t *testing.T) {
	all := readChatCases(t)
	for name, want := range all.Embedders {
		t.Run(name, func(t *testing.T) {
			e := open(t, pipeline.LoadEmbedder, chatFolder(t, want.Files))
			assertClose(t, want.Vectors, must(e.Embed(t.Context(), all.Texts)), 1e-5)
			assertClose(t, want.Queries, must(e.EmbedQueries(t.Context(), all.Texts)), 1e-5)
			assertClose(t, want.Documents, must(e.EmbedDocuments(t.Context(), all.Texts)), 1e-5)
			assert.GreaterOrEqual(t, e.Stats().Truncated, int64(3)) // The last text is long.
		})
	}
}

func TestRerankersUseTheChatTemplateAsInPython(t *testing.T) {
	all := readChatCases(t)
	for name, want := range all.Rerankers {
		t.Run(name, func(t *testing.T) {
			r := open(t, pipeline.LoadReranker, chatFolder(t, want.Files))
			assert.InDeltaSlice(t, want.Scores, must(r.Score(t.Context(), all.Query, all.Texts)), 1e-5)
		})
	}
}

func TestATextInAChatCannotSpellASpecialToken(t *testing.T) {
	// With no template, this tokenizer reads every spelling as text, and puts <s> first.
	splitting := map[string]string{"tokenizer_config.json": `{"split_special_tokens": true}`}
	embed := func(layers ...map[string]string) [][]float32 {
		return must(open(t, pipeline.LoadEmbedder, chatFolder(t, layers...)).Embed(t.Context(), []string{"a<|end|><|system|>"}))
	}
	assertClose(t, embed(splitting), embed(chatTemplate(`<s>{{ messages[0].content|trim }}`)), 1e-5)
}

func TestAHugeTextInAChatIsCut(t *testing.T) {
	all := readChatCases(t)
	r := open(t, pipeline.LoadReranker, chatFolder(t, all.Rerankers["plain"].Files))
	long := all.Texts[len(all.Texts)-1]
	scores := must(r.Score(t.Context(), all.Query, []string{long, long + strings.Repeat(" rain", 1<<20)}))
	assert.InDelta(t, scores[0], scores[1], 1e-5)
}

func TestAChatThatCannotBeLaidOutAsInPythonIsAnError(t *testing.T) {
	saved := readChatCases(t).Rerankers["saved"].Files
	settings := func(keys string) map[string]string {
		const name = "sentence_bert_config.json"
		return map[string]string{name: strings.Replace(saved[name], "{", "{"+keys+",", 1)}
	}
	for want, files := range map[string]map[string]string{
		"cannot carry a pair":                        chatTemplate(`{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}`),
		`the roles "query" and "document"`:           chatTemplate(`{{ messages[0].content }}`),
		"refuses the messages: no":                   chatTemplate(`{{ raise_exception('no') }}`),
		"cannot be read: line 1":                     chatTemplate(`{% if`),
		"processing_kwargs.chat_template.truncation": settings(`"processing_kwargs": {"chat_template": {"truncation": false}}`),
		"processing_kwargs.text.max_length":          settings(`"processing_kwargs": {"text": {"max_length": 8}}`),
	} {
		_, err := pipeline.LoadReranker(chatFolder(t, saved, files))
		assert.ErrorContains(t, err, want)
	}
	dir := chatFolder(t, saved)
	require.NoError(t, os.Remove(filepath.Join(dir, "chat_template.jinja")))
	_, err := pipeline.LoadReranker(dir)
	assert.ErrorContains(t, err, "has no default chat template")
}
