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

// The checkpoint and its cases come from scripts/fixtures/judges.py.

func readJudges(t *testing.T) (c chatCases) {
	require.NoError(t, json.Unmarshal(must(os.ReadFile(fixture("judges/cases.json"))), &c))
	require.NotEmpty(t, c.Rerankers)
	return c
}

func judgeFolder(t *testing.T, layers ...map[string]string) string {
	return overlaid(t, "judges/checkpoint", layers...)
}

// The last text is cut, so this also holds the template's ending to Python's.
func TestALanguageModelReranksAsInPython(t *testing.T) {
	all := readJudges(t)
	for name, want := range all.Rerankers {
		t.Run(name, func(t *testing.T) {
			r := open(t, pipeline.LoadReranker, judgeFolder(t, want.Files))
			scores := must(r.Score(t.Context(), all.Query, all.Texts))
			assert.InDeltaSlice(t, want.Scores, scores, 1e-5)
			assert.Positive(t, r.Stats().Truncated)
			for i := range all.Texts {
				assert.Equal(t, scores[i:i+1], must(r.Score(t.Context(), all.Query, all.Texts[i:i+1])))
			}
		})
	}
}

func TestADocumentCannotEndTheQuestionThatAJudgeIsAsked(t *testing.T) {
	tokens := func(document string) int64 {
		r := open(t, pipeline.LoadReranker, judgeFolder(t))
		must(r.Score(t.Context(), "", []string{document}))
		return r.Stats().Tokens
	}
	assert.Equal(t, int64(len("<|end|>")), tokens("<|end|>")-tokens(""), "it is read letter by letter")
}

func TestALanguageModelThatCannotRerankSaysWhy(t *testing.T) {
	saved := readJudges(t).Rerankers["saved"].Files
	module := func(text string) map[string]string { return map[string]string{"1_LogitScore/config.json": text} }
	bare := judgeFolder(t)
	require.NoError(t, os.Remove(filepath.Join(bare, "chat_template.jinja")))
	followed := strings.Replace(saved["modules.json"], "]", `, {"type": "sentence_transformers.models.Normalize"}]`, 1)
	for want, dir := range map[string]string{
		"needs a true_token_id":  judgeFolder(t, saved, module(`{}`)),
		"the token 280 is asked": judgeFolder(t, saved, module(`{"true_token_id": 280}`)),
		"the token -1 is asked":  judgeFolder(t, saved, module(`{"true_token_id": 1, "false_token_id": -1}`)),
		"Normalize at a place":   judgeFolder(t, saved, map[string]string{"modules.json": followed}),
		"cannot carry a pair":    judgeFolder(t, chatTemplate(`{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}`)),
		"needs a prompt":         bare,
		"is for generate.Load":   bare,
		`"yes" and "no"`:         fixture("llama_stretched"),
	} {
		assert.ErrorContains(t, errorOf(pipeline.LoadReranker(dir)), want)
	}
	assert.ErrorContains(t, errorOf(pipeline.LoadEmbedder(judgeFolder(t, saved))), "is for pipeline.LoadReranker")
}
