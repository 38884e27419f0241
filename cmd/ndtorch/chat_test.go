package main

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
)

const decoders = "../../generate/testdata/checkpoints/"

func chat(t *testing.T, stdin string, args ...string) (stdout, stderr string, err error) {
	var out, errs strings.Builder
	cmd := chatCommand()
	cmd.SetArgs(args)
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&out)
	cmd.SetErr(&errs)
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	err = cmd.ExecuteContext(t.Context())
	return out.String(), errs.String(), err
}

func loadDecoder(t *testing.T, family string) *generate.Generator {
	g, err := generate.Load(decoders + family)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, g.Close()) })
	return g
}

func answerOf(t *testing.T, g *generate.Generator, r generate.Request) string {
	result, err := g.Generate(t.Context(), r)
	require.NoError(t, err)
	require.NotEmpty(t, result.Text)
	return result.Text
}

func TestChatKeepsTheConversationOfAPipe(t *testing.T) {
	g := loadDecoder(t, "llama")
	r := generate.Request{
		MaxTokens: 8, Temperature: 1.5, TopK: 30, TopP: 0.9, MinP: 0.01, RepetitionPenalty: 1.2, Seed: 3,
		Messages: []generate.Message{{Role: "system", Content: "Be brief."}, {Role: "user", Content: "one"}},
	}
	first := answerOf(t, g, r)
	r.Messages = append(r.Messages, generate.Message{Role: "assistant", Content: first}, generate.Message{Role: "user", Content: "two"})

	flags := "--max-tokens 8 --temperature 1.5 --top-k 30 --top-p 0.9 --min-p 0.01 --repetition-penalty 1.2 --seed 3"
	stdout, stderr, err := chat(t, "one\r\n\ntwo", append(strings.Fields(flags), decoders+"llama", "--system", "Be brief.")...)
	require.NoError(t, err)
	assert.Equal(t, first+"\n"+answerOf(t, g, r)+"\n", stdout)
	assert.Regexp(t, `^(\[\d+ tokens, [\d.]+ tokens/s.*\]\n){2}$`, stderr)
	assert.Equal(t, 1, strings.Count(stderr, "with 0 cached"), "the second turn starts from the first")
}

func TestChatPutsAPipeAfterThePrompt(t *testing.T) {
	want := answerOf(t, loadDecoder(t, "llama"), generate.Request{MaxTokens: 8, Messages: []generate.Message{{Role: "user", Content: "Sum:\n\n1\n2\n"}}})
	stdout, _, err := chat(t, "1\n2\n", decoders+"llama", "--prompt", "Sum:", "--max-tokens", "8")
	require.NoError(t, err)
	assert.Equal(t, want+"\n", stdout)
}

func TestChatWithNoTemplateNeedsRaw(t *testing.T) {
	args := []string{decoders + "gpt2", "--prompt", "Once", "--max-tokens", "8"}
	_, _, err := chat(t, "", args...)
	assert.ErrorContains(t, err, "no chat template; use one that was tuned for chat, or add --raw")
	stdout, _, err := chat(t, "", append(args, "--raw")...)
	require.NoError(t, err)
	assert.Equal(t, answerOf(t, loadDecoder(t, "gpt2"), generate.Request{Prompt: "Once", MaxTokens: 8})+"\n", stdout)
}

func TestChatMergesAnAdapter(t *testing.T) {
	const adapter = "../../model/testdata/adapters/plain"
	g, err := generate.Load(decoders+"llama", generate.WithAdapter(adapter))
	require.NoError(t, err)
	defer g.Close()
	r := generate.Request{Prompt: "Once", MaxTokens: 20}
	require.NotEqual(t, answerOf(t, loadDecoder(t, "llama"), r), answerOf(t, g, r))
	stdout, _, err := chat(t, "Once", decoders+"llama", "--raw", "--max-tokens=20", "--adapter", adapter)
	require.NoError(t, err)
	assert.Equal(t, answerOf(t, g, r)+"\n", stdout)
}

func TestChatForgetsOldTurnsToFitTheContext(t *testing.T) {
	g := loadDecoder(t, "llama")
	var status strings.Builder
	c := conversation{generator: g, request: generate.Request{MaxTokens: 2}, out: io.Discard, status: &status}
	// Each digit is a token. The last question is too long only with those before it.
	for _, share := range []int{8, 8, 8, 8, 8, 8, 8, 8, 8, 2, 2} {
		require.NoError(t, c.answer(t.Context(), strings.Repeat("1", g.ContextLength()/share)))
	}
	assert.Contains(t, status.String(), "earlier turns are forgotten")
	assert.Len(t, c.turns, 2)
	assert.ErrorIs(t, c.answer(t.Context(), strings.Repeat("1", g.ContextLength())), generate.ErrTooLong)
	assert.Len(t, c.turns, 2, "a message that can never fit costs no turns")
}

func TestChatRefusesWrongFlagsBeforeItLoads(t *testing.T) {
	for flags, want := range map[string]string{
		"--top-p 2": "top-p is 2", "--max-tokens -1": "negative", "--precision int3": "int8 or int4", "--raw --system a": "--raw leaves out",
	} {
		_, stderr, status := ndtorch(t, strings.Fields("chat missing "+flags)...)
		assert.Equal(t, exitUsage, status, flags)
		assert.Contains(t, stderr, want)
	}
}

func TestControlCharactersAreSpelledOut(t *testing.T) {
	assert.Equal(t, `\x1b[2J\r\u009b`+"\t'é👩\u200d🔬\n", escapeControls("\x1b[2J\r\u009b\t'é👩\u200d🔬\n"))
}

func TestCtrlCEndsTheAnswerAndNotTheChat(t *testing.T) {
	// With no end token and a long context, only Ctrl-C ends an answer.
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(decoders+"llama")))
	for name, keys := range map[string]string{
		"config.json": `"eos_token_id": null, "max_position_embeddings": 1000000`, "tokenizer_config.json": `"eos_token": null`,
	} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		text = append(text[:bytes.LastIndexByte(text, '}')], ","+keys+"}"...)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o644))
	}
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "generation_config.json")))

	cmd := exec.CommandContext(t.Context(), os.Args[0], "chat", dir, "--temperature", "1")
	cmd.Stdin = strings.NewReader("one\ntwo\n")
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start())
	text := bufio.NewReader(stdout)
	for range 2 {
		_, err = text.Peek(1)
		require.NoError(t, err)
		require.NoError(t, cmd.Process.Signal(os.Interrupt))
		for line := ""; line != "[interrupted]\n"; {
			line, err = text.ReadString('\n')
			require.NoError(t, err)
		}
	}
	assert.NoError(t, cmd.Wait())
}
