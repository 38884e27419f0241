package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/task"
	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestChatSearchesWithBeams(t *testing.T) {
	g, r := loadDecoder(t, "gpt2"), generate.Request{Prompt: "Once", MaxTokens: 20}
	greedy := answerOf(t, g, r)
	r.Beams = 4
	stdout, _, err := chat(t, "", decoders+"gpt2", "--raw", "--prompt", "Once", "--max-tokens", "20", "--beams", "4")
	require.NoError(t, err)
	assert.Equal(t, answerOf(t, g, r)+"\n", stdout)
	assert.NotEqual(t, greedy+"\n", stdout)
	for flags, want := range map[string]string{"--beams 33": "from 1 to 32", "--beams 2 --temperature 1": "does not sample"} {
		_, _, err = chat(t, "", append(strings.Fields(flags), "missing")...)
		assert.ErrorContains(t, err, want)
	}
}

func newTranslatorDir(t *testing.T) jobDir {
	d := newJobDir(t)
	d.models = filepath.Join(testenv.Root(), "generate", "testdata", "translators")
	return d
}

func TestRunTranslatesEachTextAfterThePrefix(t *testing.T) {
	d := newTranslatorDir(t)
	var texts []string
	for i := range 200 { // More than are ever in flight.
		texts = append(texts, strings.Repeat("the fox ", 1+i%7)+string(rune('a'+i%26)))
	}
	d.write("x.txt", strings.Join(texts, "\n"))
	g, err := generate.Load(filepath.Join(d.models, "t5"))
	require.NoError(t, err)
	defer g.Close()
	assert.True(t, task.HasEncoder(filepath.Join(d.models, "t5")))
	assert.False(t, task.HasEncoder(filepath.Join(d.models, "..", "checkpoints", "gpt2")))
	const line = "t5 -i x.txt --max-tokens 8"
	results := d.results(line+" --prefix say: --beams 3", len(texts))
	for i, row := range results {
		want, err := g.Generate(t.Context(), generate.Request{Prompt: "say:" + texts[i], MaxTokens: 8, Beams: 3})
		require.NoError(t, err)
		assert.Equal(t, want.Text, row.Text)
	}
	assert.NotEqual(t, results, d.results(line+" --beams 3", len(texts)))
	assert.NotEqual(t, results, d.results(line+" --prefix say: --beams 1", len(texts)))
}

func TestRunTranslatesBetweenTheLanguagesThatAreNamed(t *testing.T) {
	d := newTranslatorDir(t)
	d.write("x.txt", "Das Haus ist klein.")
	g, err := generate.Load(filepath.Join(d.models, "m2m_100"))
	require.NoError(t, err)
	defer g.Close()
	want := answerOf(t, g, generate.Request{Prompt: "Das Haus ist klein.", MaxTokens: 8, SourceLanguage: "deu_Latn", TargetLanguage: "fra_Latn"})
	assert.Equal(t, want, d.results("m2m_100 -i x.txt --max-tokens 8 --from deu_Latn --to fra_Latn", 1)[0].Text)
	assert.Contains(t, d.run(1, "m2m_100 -i x.txt -o y.csv --to French"), `no language "French"`)
	assert.Contains(t, d.run(2, "m2m_100 -i x.txt -o y.csv --task embed --to fra_Latn"), "--to does not apply")
}

func TestResumeKnowsAJobsBeams(t *testing.T) {
	d := newTranslatorDir(t)
	d.write("x.txt", stoppedRows)
	const line = "t5 -i x.txt --max-tokens 8 --beams "
	assert.Contains(t, d.resume(1, line+"3 -o y.csv"), "the progress is kept")
	assert.Contains(t, d.resume(1, line+"2 -o y.csv"), `--beams was "3", and is now "2"`)
	assert.Contains(t, d.resume(0, line+"3 -o y.csv --skip-bad-rows"), "resuming after 2 rows")
	d.run(0, line+"3 -o whole.csv --skip-bad-rows")
	assert.Equal(t, d.read("whole.csv"), d.read("y.csv"))
}
