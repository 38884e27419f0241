package serve_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/served"
	"github.com/ndtorch/ndtorch/serve"
)

const (
	unitSchema = `{"type":"object","properties":{"unit":{"enum":["km","mi"]}},"required":["unit"],"additionalProperties":false}`
	chatTools  = `, "max_tokens": 300, "tools": [{"type": "function", "function": {"name": "find", "description": "Finds.", "strict": true, "parameters": ` + unitSchema + `}},
		{"type": "function", "function": {"name": "none"}}]`
)

func withTools(r generate.Request, choice string) generate.Request {
	r.Tools = []generate.Tool{{Name: "find", Description: "Finds.", Parameters: json.RawMessage(unitSchema)}, {Name: "none"}}
	r.ToolChoice, r.MaxTokens = choice, 300
	return r
}

func TestAChatGivesWhatTheGeneratorGives(t *testing.T) {
	r := newRig(t)
	plain := r.generate(hello())
	texts := map[string]bool{}
	for fields, change := range map[string]func(*generate.Request){
		``:                                 func(*generate.Request) {},
		`, "max_completion_tokens": 5.0`:   func(g *generate.Request) { g.MaxTokens = 5 },
		`, "temperature": null, "seed": 7`: func(g *generate.Request) { g.Temperature, g.Seed = 1, 7 },
		`, "temperature": 2, "seed": 7, "top_k": 9, "top_p": 0.5`: func(g *generate.Request) { g.Temperature, g.Seed, g.TopK, g.TopP = 2, 7, 9, 0.5 },
		`, "logit_bias": {"70": 100}`:                             func(g *generate.Request) { g.LogitBias = map[int]float64{70: 100} },
		`, "frequency_penalty": -2, "presence_penalty": -2`:       func(g *generate.Request) { g.FrequencyPenalty, g.PresencePenalty = -2, -2 },
		`, "messages": [{"role": "developer", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "<|end|>"}]}, {"role": "user", "content": "b"}]`: func(g *generate.Request) {
			g.Messages = []generate.Message{{Role: "system", Content: "a\n<|end|>"}, {Role: "user", Content: "b"}}
		},
		`, "response_format": {"type": "json_object"}`: func(g *generate.Request) { g.Schema = json.RawMessage(`{"type": "object"}`) },
		`, "max_tokens": 90, "response_format": {"type": "json_schema", "json_schema": {"name": "x", "description": "A unit.", "schema": ` + unitSchema + `}}`: func(g *generate.Request) {
			g.Messages = append([]generate.Message{{Role: "system", Content: "A unit."}}, g.Messages...)
			g.Schema, g.MaxTokens = json.RawMessage(unitSchema), 90
		},
	} {
		request := hello()
		change(&request)
		want, got := r.generate(request), r.ok(r.chat(fields))
		texts[want.Text] = true
		assert.Equal(t, want.Text, got.Text("choices.0.message.content"), fields)
		assert.Equal(t, want.Reason == generate.ReasonLength, got.Text("choices.0.finish_reason") == "length", fields)
		assert.Equal(t, want.PromptTokens, got.Int("usage.prompt_tokens"), fields)
		assert.Equal(t, len(want.Tokens), got.Int("usage.completion_tokens"), fields)

		stream := r.chat(fields + `, "stream": true, "stream_options": {"include_usage": true}`)
		events := stream.Events()
		assert.Equal(t, "text/event-stream", stream.Header.Get("Content-Type"))
		assert.Equal(t, "assistant", stream.Joined("choices.0.delta.role"))
		assert.Equal(t, want.Text, stream.Joined("choices.0.delta.content"), fields)
		assert.Equal(t, got.Text("choices.0.finish_reason"), stream.Joined("choices.0.finish_reason"))
		assert.Equal(t, got.At("usage").String(), events[len(events)-1].At("usage").String())
		assert.True(t, strings.HasSuffix(stream.Body, "\n\ndata: [DONE]\n\n"))
	}
	assert.Len(t, texts, 9, "each field must matter")

	text := func(fields string) string { return r.ok(r.chat(fields)).Text("choices.0.message.content") }
	assert.Equal(t, plain.Text, text(`, "temperature": 2, "top_p": 0`))
	assert.Equal(t, text(`, "temperature": 2, "seed": 0`), text(`, "temperature": 2, "seed": 0`))
	letter := text(`, "logit_bias": {"70": 100}, "max_tokens": 1`)
	stopped := r.ok(r.chat(fmt.Sprintf(`, "logit_bias": {"70": 100}, "stop": %q`, letter+letter)))
	assert.Equal(t, "stop", stopped.Text("choices.0.finish_reason"))
	assert.Equal(t, 2, stopped.Int("usage.completion_tokens"))
}

func TestAFieldThatAsksForNothingIsAccepted(t *testing.T) {
	r := newRig(t)
	want := r.generate(hello()).Text
	for _, field := range []string{
		`"response_format": {"type": "text"}`, `"tool_choice": "none"`, `"tool_choice": "auto"`, `"tools": []`, `"n": 1`, `"stop": [""]`, `"logprobs": false, "top_logprobs": 0`,
		`"modalities": [ "text" ]`, `"store": false`, `"user": "u"`, `"metadata": {"a": "b"}`, `"audio": null`, `"functions": []`, `"parallel_tool_calls": false`,
		`"reasoning_effort": "none"`, `"service_tier": "auto"`, `"stream_options": {"include_usage": true}`, `"logit_bias": {}`, `"top_k": -1`, `"of_the_future": null`,
	} {
		assert.Equal(t, want, r.ok(r.chat(", "+field)).Text("choices.0.message.content"), field)
	}
}

func TestAWrongOrMissingFeatureIsRefusedByName(t *testing.T) {
	r := newRig(t)
	for field, param := range map[string]string{
		`"audio": {"voice": "alloy"}`: "audio", `"modalities": ["audio"]`: "modalities", `"web_search_options": {}`: "web_search_options", `"store": true`: "store",
		`"Temperature": 1`: "Temperature", `"temperature": 2.5`: "temperature", `"temperature": "0"`: "temperature", `"max_tokens": 0`: "max_tokens", `"max_tokens": 1.5`: "max_tokens",
		`"n": 33`: "n", `"top_logprobs": 2`: "top_logprobs", `"logit_bias": {"x": 1}`: "logit_bias", `"reasoning_effort": "high"`: "reasoning_effort",
		`"messages": []`: "messages", `"messages": [null]`: "messages[0].role", `"messages": [{"role": "user"}]`: "messages[0].content",
		`"messages": [{"role": "user", "content": "a", "name": "Ann"}]`:                                                "messages[0].name",
		`"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "http://a.invalid"}}]}]`: "messages[0].content[0].type",
		`"tools": [{"type": "custom", "custom": {"name": "a"}}]`:                                                       "tools[0].type",
		`"tool_choice": "required"`: "tool_choice", `"tool_choice": {"type": "function", "function": {"name": "a"}}`: "tool_choice.function.name",
		`"response_format": {"type": "json_schema", "json_schema": {"name": "a"}}`: "response_format.json_schema.schema", `"model": "embed"`: "model", `"model": ""`: "model",
	} {
		for _, stream := range []string{"", `, "stream": true`} {
			answer := r.chat(", " + field + stream)
			r.refused(answer, http.StatusBadRequest, param)
			assert.Equal(t, param, answer.JSON().Text("error.param"), field)
		}
	}
	r.refused(r.chat(`, "response_format": {"type": "json_schema", "json_schema": {"schema": {"$ref": "http://a.invalid/s"}}}`), http.StatusBadRequest, "$ref")
	r.refused(r.chat(`, "model": "hf://openai-community/gpt2"`), http.StatusNotFound, `["chat" "thinker"]`)
	for _, body := range []string{"{", "[]", "null", "{} {}", "{\"a\": \"\xff\"}"} {
		r.refused(r.post(chatPath, body), http.StatusBadRequest, "the body is not")
	}
	long := r.chat(`, "stream": true, "messages": [{"role": "user", "content": "` + strings.Repeat("a", served.Context) + `"}]`)
	r.refused(long, http.StatusBadRequest, "too long")
	assert.Equal(t, "context_length_exceeded", long.JSON().Text("error.code"))
}

func TestAnAnswerIsCutToFit(t *testing.T) {
	r := newRig(t)
	const endless = `, "ignore_eos": true, "max_tokens": 1e12`
	got := r.ok(r.chat(endless + `, "messages": [{"role": "user", "content": "` + strings.Repeat("a", served.Context-40) + `"}]`))
	assert.Equal(t, "length", got.Text("choices.0.finish_reason"))
	assert.Equal(t, served.Context, got.Int("usage.total_tokens"))
	r = r.with(serve.WithLimits(serve.Limits{AnswerTokens: 3}))
	assert.Equal(t, 3, r.ok(r.chat(endless)).Int("usage.completion_tokens"))
	assert.Equal(t, 3, r.ok(r.chat(`, "max_tokens": null`)).Int("usage.completion_tokens"))
}

func TestToolsAreCalledAndAnswered(t *testing.T) {
	r := newRig(t)
	request := withTools(hello(), "find")
	want := r.generate(request)
	require.Len(t, want.ToolCalls, 1)
	const named = chatTools + `, "tool_choice": {"type": "function", "function": {"name": "find"}}`
	choice := r.ok(r.chat(named + `, "response_format": {"type": "json_object"}`)).At("choices.0")
	assert.Equal(t, "tool_calls", choice.Text("finish_reason"))
	assert.Equal(t, "null", choice.At("message.content").String())
	assert.Equal(t, want.ToolCalls[0], generate.ToolCall{
		ID: choice.Text("message.tool_calls.0.id"), Name: choice.Text("message.tool_calls.0.function.name"), Arguments: []byte(choice.Text("message.tool_calls.0.function.arguments")),
	})
	assert.Equal(t, string(want.ToolCalls[0].Arguments), r.chat(named+`, "stream": true`).Joined("choices.0.delta.tool_calls.0.function.arguments"))

	id := want.ToolCalls[0].ID
	request.Messages = append(request.Messages, generate.Message{Role: "assistant", ToolCalls: want.ToolCalls}, generate.Message{Role: "tool", ToolCallID: id, Content: "5"})
	request.ToolChoice, request.MaxTokens = "", 12
	turns := fmt.Sprintf(`, "max_tokens": 12, "messages": [{"role": "user", "content": "Hello"}, %s, {"role": "tool", "name": "find", "tool_call_id": %q, "content": "5"}]`, choice.At("message"), id)
	next := r.ok(r.chat(chatTools + turns))
	assert.Equal(t, r.generate(request).Text, next.Text("choices.0.message.content"))
	assert.Equal(t, r.generate(request).PromptTokens, next.Int("usage.prompt_tokens"))

	withArguments := func(arguments string) string {
		const tools = `, "tools": [{"type": "function", "function": {"name": "one", "parameters": {"properties": {"key": {}}}}}]`
		turns := `, "max_tokens": 12, "messages": [{"role": "user", "content": "Hello"}, {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "one", "arguments": %q}}]},
			{"role": "tool", "tool_call_id": "a", "content": "5"}]`
		answer := r.ok(r.chat(tools + fmt.Sprintf(turns, arguments)))
		return answer.Text("choices.0.message.content") + answer.At("usage").String()
	}
	assert.Equal(t, withArguments(`{"key":"a \"bolt"}`), withArguments(`a "bolt`), "a bare text is the value of the only parameter")

	for _, choice := range []string{
		`{"type": "function", "function": {"name": "none"}}`,
		`{"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [{"type": "function", "function": {"name": "none"}}]}}, "parallel_tool_calls": false`,
	} {
		assert.Equal(t, "none", r.ok(r.chat(chatTools+`, "tool_choice": `+choice)).Text("choices.0.message.tool_calls.0.function.name"))
	}
}

func TestParallelCallsCanBeForbidden(t *testing.T) {
	r := newRig(t)
	most := func(parallel bool) (calls int) {
		answer := r.ok(r.chat(chatTools + fmt.Sprintf(`, "tool_choice": "required", "temperature": 2, "seed": 1, "n": 16, "parallel_tool_calls": %v`, parallel)))
		for _, choice := range answer.List("choices") {
			calls = max(calls, len(choice.List("message.tool_calls")))
		}
		return calls
	}
	assert.Greater(t, most(true), 1)
	assert.Equal(t, 1, most(false))
}

func TestLogProbsAreTheGenerators(t *testing.T) {
	r := newRig(t)
	request := hello()
	request.TopLogProbs = 3
	want := r.generate(request)
	const fields = `, "logprobs": true, "top_logprobs": 3`
	var streamed []served.JSON
	for _, event := range r.chat(fields + `, "stream": true`).Events() {
		streamed = append(streamed, event.List("choices.0.logprobs.content")...)
	}
	for _, places := range [][]served.JSON{r.ok(r.chat(fields)).List("choices.0.logprobs.content"), streamed} {
		require.Len(t, places, len(want.LogProbs))
		for i, place := range places {
			assert.Equal(t, want.LogProbs[i].LogProb, place.Float("logprob"))
			assert.Equal(t, int(want.LogProbs[i].Text[0]), place.Int("bytes.0"))
			assert.Equal(t, want.LogProbs[i].Top[2].LogProb, place.Float("top_logprobs.2.logprob"))
		}
	}
	ended := r.ok(r.chat(fields + `, "logit_bias": {"258": 100}`))
	assert.Equal(t, "[]", ended.At("choices.0.logprobs.content").String(), "the end token is not in the text")
}

func TestChoicesShareTheirPrompt(t *testing.T) {
	r := newRig(t)
	fields := `, "temperature": 1.5, "seed": 3, "messages": [{"role": "user", "content": "` + strings.Repeat("ab ", 300) + `"}]`
	four := r.ok(r.chat(fields + `, "n": 4`))
	prompt := four.Int("usage.prompt_tokens")
	assert.Less(t, r.Chat.Stats().Tokens, int64(2*prompt))
	one, stream := r.ok(r.chat(fields)), r.chat(fields+`, "n": 4, "stream": true`)
	assert.Equal(t, prompt, one.Int("usage.prompt_tokens"))
	assert.Equal(t, one.Text("choices.0.message.content"), four.Text("choices.0.message.content"))
	assert.Zero(t, r.ok(r.chat(fields+`, "n": 4`)).Int("usage.prompt_tokens_details.cached_tokens"), "another request must not find it")
	streamed, different := make([]string, 4), map[string]bool{}
	for _, event := range stream.Events() {
		streamed[event.Int("choices.0.index")] += event.Text("choices.0.delta.content")
	}
	for i, choice := range four.List("choices") {
		assert.Equal(t, i, choice.Int("index"))
		assert.Equal(t, streamed[i], choice.Text("message.content"))
		different[streamed[i]] = true
	}
	assert.Len(t, different, 4)
}

func TestThoughtsAreApartFromTheText(t *testing.T) {
	r := newRig(t)
	request := hello()
	request.TemplateArgs, request.LogitBias = map[string]any{"enable_thinking": true}, map[int]float64{70: 100}
	want := must(r.Thinker.Generate(t.Context(), request))
	require.NotEmpty(t, want.Reasoning)
	const thinker = `, "model": "thinker", "logit_bias": {"70": 100}`
	for _, fields := range []string{`, "reasoning_effort": "low"`, `, "chat_template_kwargs": {"enable_thinking": true}`} {
		got := r.ok(r.chat(thinker + fields))
		assert.Equal(t, want.Reasoning, got.Text("choices.0.message.reasoning_content"))
		assert.Empty(t, got.Text("choices.0.message.content"))
		assert.Equal(t, 12, got.Int("usage.completion_tokens_details.reasoning_tokens"))
		assert.Equal(t, want.Reasoning, r.chat(thinker+fields+`, "stream": true`).Joined("choices.0.delta.reasoning_content"))
	}
	assert.Equal(t, want.Reasoning, r.ok(r.chat(thinker+`, "reasoning_effort": "none"`)).Text("choices.0.message.content"))

	response := r.ok(r.post(responsePath, `{"input": "Hello", "max_output_tokens": 12, "reasoning": {"effort": "high", "summary": "auto"}`+thinker+`}`))
	assert.Equal(t, "reasoning", response.Text("output.0.type"))
	assert.Equal(t, want.Reasoning, response.Text("output.0.content.0.text"))
}

func TestACompletionContinuesEachPrompt(t *testing.T) {
	r := newRig(t)
	const body = `{"model": "chat", "temperature": 0, "prompt": %s}`
	text := r.generate(generate.Request{Prompt: "Once", MaxTokens: 16, TopLogProbs: 2})
	tokens := r.generate(generate.Request{Tokens: []int{5, 6}, MaxTokens: 16})
	for prompt, want := range map[string]string{`"Once"`: text.Text, `["Once"]`: text.Text, `[5, 6]`: tokens.Text, `[[5, 6]]`: tokens.Text} {
		assert.Equal(t, want, r.ok(r.post(completionPath, body, prompt)).Text("choices.0.text"))
		assert.Equal(t, want, r.post(completionPath, body, prompt+`, "stream": true`).Joined("choices.0.text"))
	}
	several := r.ok(r.post(completionPath, body, `["a", "Once"], "n": 2, "logprobs": 2`))
	require.Len(t, several.List("choices"), 4)
	assert.Equal(t, text.Text, several.Text("choices.2.text"))
	assert.Equal(t, text.LogProbs[3].LogProb, several.Float("choices.3.logprobs.token_logprobs.3"))
	assert.Equal(t, len("Once"), several.Int("choices.3.logprobs.text_offset.0"))
	assert.Equal(t, 2*text.PromptTokens-3, several.Int("usage.prompt_tokens"))
	for prompt, words := range map[string]string{
		`""`: "prompt", `[]`: "prompt", `[1, null]`: "null", `["a", [1]]`: "all strings", `[9999]`: "9999", `["a", "b"], "n": 17`: "more than 1",
		`"a", "echo": true`: "echo", `"a", "suffix": "b"`: "suffix", `"a", "best_of": 2`: "best_of",
	} {
		r.refused(r.post(completionPath, body, prompt), http.StatusBadRequest, words)
	}
}
