package serve_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/served"
)

const responseTools = `, "max_output_tokens": 300, "tools": [{"type": "function", "name": "find", "description": "Finds.", "parameters": ` + unitSchema + `},
	{"type": "function", "name": "none", "parameters": null, "strict": null}]`

func (r rig) respond(more string) served.Answer {
	r.t.Helper()
	return r.post(responsePath, `{"model": "chat", "input": "Hello", "temperature": 0, "max_output_tokens": 12`+more+`}`)
}

// kindsOf checks the events' numbers and names, and gives each run of one type once.
func kindsOf(t *testing.T, stream served.Answer) string {
	var kinds []string
	for i, event := range stream.Events() {
		assert.Equal(t, i, event.Int("sequence_number"))
		assert.Contains(t, stream.Body, "event: "+event.Text("type")+"\n")
		kinds = append(kinds, strings.TrimPrefix(event.Text("type"), "response."))
	}
	return strings.Join(slices.Compact(kinds), " ")
}

func TestAResponseIsAChatInAnotherShape(t *testing.T) {
	r := newRig(t)
	request := hello()
	request.Messages = slices.Insert(request.Messages, 0, generate.Message{Role: "system", Content: "Be brief."})
	request.LogProbs = true
	want := r.generate(request)
	const fields = `, "instructions": "Be brief.", "store": false, "metadata": {"a": "b"}, "include": ["message.output_text.logprobs"]`
	stream := r.respond(fields + `, "stream": true, "input": [{"role": "user", "content": [{"type": "input_text", "text": "Hello"}]}]`)
	events := stream.Events()
	assert.Equal(t, "created in_progress output_item.added content_part.added output_text.delta output_text.done content_part.done output_item.done incomplete", kindsOf(t, stream))
	assert.Equal(t, want.Text, stream.Joined("delta"))
	for _, got := range []served.JSON{r.ok(r.respond(fields)), events[len(events)-1].At("response")} {
		assert.Equal(t, want.Text, got.Text("output.0.content.0.text"))
		assert.Equal(t, want.LogProbs[11].LogProb, got.Float("output.0.content.0.logprobs.11.logprob"))
		assert.Equal(t, "max_output_tokens", got.Text("incomplete_details.reason"))
		assert.Equal(t, want.PromptTokens, got.Int("usage.input_tokens"))
		assert.Equal(t, 12, got.Int("usage.output_tokens"))
		assert.Equal(t, "b", got.Text("metadata.a"))
	}
	shaped := r.ok(r.respond(`, "max_output_tokens": 90, "text": {"format": {"type": "json_schema", "name": "x", "strict": true, "schema": ` + unitSchema + `}}`))
	assert.Equal(t, "completed", shaped.Text("status"))
	assert.Regexp(t, `^\{\s*"unit":\s*"(km|mi)"\s*\}$`, shaped.Text("output.0.content.0.text"))
	assert.Equal(t, "message", r.ok(r.respond(`, "logit_bias": {"258": 100}`)).Text("output.0.type"))
}

func TestAResponsesCallsCanBeSentBack(t *testing.T) {
	r := newRig(t)
	request := withTools(hello(), "find")
	calls := r.generate(request).ToolCalls
	require.Len(t, calls, 1)
	const named = responseTools + `, "tool_choice": {"type": "function", "name": "find"}`
	item := r.ok(r.respond(named)).At("output.0")
	assert.Equal(t, calls[0], generate.ToolCall{ID: item.Text("call_id"), Name: item.Text("name"), Arguments: []byte(item.Text("arguments"))})
	assert.Equal(t, "created in_progress output_item.added function_call_arguments.delta function_call_arguments.done output_item.done completed",
		kindsOf(t, r.respond(named+`, "stream": true`)))

	request.Messages = append(request.Messages, generate.Message{Role: "assistant", Content: "Wait.", ToolCalls: calls}, generate.Message{Role: "tool", ToolCallID: calls[0].ID, Content: "5"})
	request.ToolChoice, request.MaxTokens = "", 12
	next := r.ok(r.respond(responseTools + `, "max_output_tokens": 12, "input": [{"role": "user", "content": "Hello"}, {"type": "reasoning", "id": "rs_1", "summary": []},
		{"type": "message", "id": "", "status": "completed", "role": "assistant", "content": [{"type": "output_text", "text": "Wait.", "annotations": []}]},
		` + item.String() + `, {"type": "function_call_output", "call_id": "` + calls[0].ID + `", "output": "5"}]`))
	want := r.generate(request)
	assert.Equal(t, want.Text, next.Text("output.0.content.0.text"))
	assert.Equal(t, want.PromptTokens, next.Int("usage.input_tokens"))
}

func TestAResponseHasNoStoredStateAndNoBuiltInTools(t *testing.T) {
	r := newRig(t)
	for field, param := range map[string]string{
		`"previous_response_id": "resp_1"`: "previous_response_id", `"conversation": "c"`: "conversation", `"background": true`: "background", `"prompt": {"id": "p"}`: "prompt",
		`"truncation": "auto"`: "truncation", `"tools": [{"type": "web_search"}]`: "tools[0].type", `"input": [{"type": "item_reference", "id": "a"}]`: "input[0].type",
		`"input": null`: "input", `"include": ["file_search_call.results"]`: "include[0]",
	} {
		r.refused(r.respond(", "+field), http.StatusBadRequest, `"`+param+`"`)
	}
}
