package serving

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/served"
)

// A question is a request, and what the models give for it with no server.
type question struct {
	served.Request
	want any
	got  func(served.Answer) any
}

func post(path, format string, args ...any) served.Request {
	return served.Request{Path: path, Body: fmt.Sprintf(format, args...)}
}

// textAt reads a whole answer at one path, or a stream at another.
func textAt(whole, streamed string) func(served.Answer) any {
	return func(a served.Answer) any { return a.JSON().Text(whole) + a.Joined(streamed) }
}

// questions has some for each route. Their texts differ, so an answer that reached the wrong client would show.
func questions(t *testing.T, m *served.Models) (all []question) {
	for i := range 8 {
		text := strings.Repeat(fmt.Sprint("the cat ", i, " "), 1+i)
		all = append(append(all, writingQuestions(t, m, text, i)...), pipelineQuestions(t, m, text, i)...)
	}
	body := func(a served.Answer) any { return a.Body }
	return append(all,
		question{served.Request{Path: "/healthz"}, "ok\n", body}, question{served.Request{Path: "/readyz"}, "ok\n", body},
		question{served.Request{Path: "/v1/models"}, "speech", textAt("data.4.id", "")},
		question{served.Request{Path: "/metrics"}, true, func(a served.Answer) any { return strings.Contains(a.Body, `ndtorch_cache_bytes{model="chat"}`) }},
	)
}

func writingQuestions(t *testing.T, m *served.Models, text string, i int) []question {
	const schema = `{"properties": {"n": {"enum": [1, 2, 3]}}, "required": ["n"], "type": "object"}`
	answer := func(r generate.Request) generate.Result {
		result, err := m.Chat.Generate(t.Context(), r)
		require.NoError(t, err)
		return result
	}
	messages := []generate.Message{{Role: "user", Content: text}}
	said, continued := answer(generate.Request{Messages: messages, MaxTokens: 8}).Text, answer(generate.Request{Prompt: text, MaxTokens: 16}).Text
	calls := answer(generate.Request{Messages: messages, Tools: []generate.Tool{{Name: "f", Parameters: json.RawMessage(schema)}}, ToolChoice: "f"}).ToolCalls
	require.Len(t, calls, 1)

	common := fmt.Sprintf(`"model": "chat", "temperature": 0, "stream": %v, "prompt_cache_key": %q`, i%2 == 0, []string{"", "a", "b"}[i%3])
	chat := fmt.Sprintf(`%s, "messages": [{"role": "user", "content": %q}]`, common, text)
	return []question{
		{post("/v1/chat/completions", `{%s, "max_tokens": 8, "logprobs": true}`, chat), said, textAt("choices.0.message.content", "choices.0.delta.content")},
		{post("/v1/chat/completions", `{%s, "max_tokens": 8, "n": 3, "stream": false}`, chat), said, textAt("choices.2.message.content", "")},
		{
			post("/v1/chat/completions", `{%s, "tools": [{"type": "function", "function": {"name": "f", "parameters": %s}}], "tool_choice": {"type": "function", "function": {"name": "f"}}}`, chat, schema),
			string(calls[0].Arguments), textAt("choices.0.message.tool_calls.0.function.arguments", "choices.0.delta.tool_calls.0.function.arguments"),
		},
		{post("/v1/responses", `{%s, "input": %q, "max_output_tokens": 8}`, common, text), said, textAt("output.0.content.0.text", "delta")},
		{post("/v1/completions", `{%s, "prompt": %q}`, common, text), continued, textAt("choices.0.text", "choices.0.text")},
	}
}

func pipelineQuestions(t *testing.T, m *served.Models, text string, i int) []question {
	vectors, err := m.Embed.Embed(t.Context(), []string{text})
	require.NoError(t, err)
	scores, err := m.Rerank.Score(t.Context(), "Where?", []string{text})
	require.NoError(t, err)
	sound := reference.WAV(reference.Babble(4000 + 100*i))
	heard, err := m.Speech.TranscribeReader(t.Context(), bytes.NewReader(sound))
	require.NoError(t, err)
	return []question{
		{post("/v1/embeddings", `{"input": ["a", %q]}`, text), vectors[0], func(a served.Answer) any { return a.JSON().Floats("data.1.embedding") }},
		{post("/v1/rerank", `{"query": "Where?", "documents": [%q]}`, text), scores[0], func(a served.Answer) any { return a.JSON().Float("results.0.relevance_score") }},
		{served.Upload(sound), heard.Text, textAt("text", "")},
	}
}
