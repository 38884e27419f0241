package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

const (
	lampSchema = `{"properties": {"on": {"type": "boolean"}}, "type": "object", "required": ["on"], "additionalProperties": false}`
	lampAnswer = `^\{\s*"on": ?(true|false)\s*\}\n?$`
)

func TestChatAnswersToASchemaHoweverItWasSaved(t *testing.T) {
	want := answerOf(t, loadDecoder(t, "llama"), generate.Request{Schema: json.RawMessage(lampSchema), Messages: []generate.Message{{Role: "user", Content: "a"}}})
	require.Regexp(t, lampAnswer, want)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lampSchema)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "lamp.json")
	for _, saved := range []string{lampSchema, "\ufeff" + lampSchema + "\r\n", wide} {
		require.NoError(t, os.WriteFile(file, []byte(saved), 0o600))
		stdout, _, err := chat(t, "a\n", decoders+"llama", "--schema", file)
		require.NoError(t, err)
		assert.Equal(t, want+"\n", stdout)
	}
	_, _, err = chat(t, "", decoders+"llama", "--schema", file, "--prompt", "a", "--max-tokens", "3")
	assert.ErrorContains(t, err, "cut short after 3 tokens")
}

func TestChatPrintsThoughtsApartFromTheAnswer(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(decoders+"llama")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "chat_template.jinja"), []byte("{{ messages[0].content }}<think>"), 0o600))
	thought := answerOf(t, loadDecoder(t, "llama"), generate.Request{Prompt: "a<think>", MaxTokens: 8})
	stdout, stderr, err := chat(t, "a\n", dir, "--max-tokens", "8")
	require.NoError(t, err)
	assert.Equal(t, "\n", stdout)
	assert.Contains(t, stderr, escapeControls(strings.TrimSpace(thought))+"\n\n[8 tokens")
}

func newSchemaDir(t *testing.T) jobDir {
	d := newJobDir(t)
	d.models = filepath.Join(testenv.Root(), "generate", "testdata", "checkpoints")
	d.write("lamp.json", lampSchema)
	d.write("x.txt", "One\nTwo\n")
	return d
}

func TestRunWritesOnlyAnswersThatFitTheSchema(t *testing.T) {
	d := newSchemaDir(t)
	for _, model := range []string{"llama", "gpt2"} {
		for _, row := range d.results(model+" -i x.txt --schema lamp.json", 2) {
			assert.Regexp(t, lampAnswer, row.Text)
		}
	}
	assert.Contains(t, d.run(1, "llama -i x.txt -o z.csv --schema lamp.json --max-tokens 3"), "so it does not fit the schema")
	for saved, want := range map[string]string{`{"contains": {}}`: `"contains" is not supported`, "": "schema", "null": "schema", `{"type"`: "schema"} {
		d.write("bad.json", saved)
		assert.Regexp(t, "--schema bad.json: .*"+want, d.run(1, "llama -i x.txt -o z.csv --schema bad.json --skip-bad-rows"))
	}
	assert.Contains(t, d.run(1, "llama -i x.txt -o z.csv --schema none.json"), "no such file")
	assert.NoFileExists(t, "z.csv")
}

func TestResumeKnowsASchemaByWhatItSays(t *testing.T) {
	d := newSchemaDir(t)
	d.write("x.txt", stoppedRows)
	const line = "llama -i x.txt -o y.csv --batch-size 1 --schema "
	assert.Contains(t, d.resume(1, line+"lamp.json"), "the progress is kept")
	d.write("lamp.json", strings.ReplaceAll(lampSchema, `"on"`, `"off"`))
	assert.Contains(t, d.resume(1, line+"lamp.json"), "the flags changed: --schema was")
	d.write("moved.json", strings.ReplaceAll(lampSchema, " ", "\n"))
	assert.Contains(t, d.resume(0, line+"moved.json --skip-bad-rows"), "resuming after 2 rows")
}

func TestADraftChangesNoAnswer(t *testing.T) {
	args := []string{decoders + "llama", "--prompt", "a", "--max-tokens", "20"}
	want, _, err := chat(t, "", args...)
	require.NoError(t, err)
	got, _, err := chat(t, "", append(args, "--draft", decoders+"qwen3")...)
	require.NoError(t, err)
	assert.Equal(t, want, got)
	_, _, err = chat(t, "", append(args, "--draft", "missing")...)
	assert.ErrorContains(t, err, `the draft "missing"`)

	d := newSchemaDir(t)
	const line = "llama -i x.txt --max-tokens 20"
	assert.Equal(t, d.results(line, 2), d.results(line+" --draft "+filepath.Join(d.models, "qwen3"), 2))
	assert.Contains(t, d.run(1, line+" -o z.csv --draft missing"), `the draft "missing"`)
}
