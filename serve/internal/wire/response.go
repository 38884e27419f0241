package wire

import (
	"cmp"

	"github.com/ndtorch/ndtorch/generate"
)

// ParseResponse reads a request to /v1/responses.
func ParseResponse(body []byte, _ Limits) (*Generation, error) {
	return parse(body, func(f fields) *Generation {
		echo := echoOf(f)
		g, r := readGeneration(f)
		for _, name := range []string{"previous_response_id", "conversation"} {
			if v := f.take(name); v.given() && string(v.raw) != `""` {
				v.lack(`needs stored state, which this server does not keep; send the whole conversation as "input"`)
			}
		}
		r.Messages = instruct(readInput(f.take("input")), f.take("instructions").text())
		nesting(flat).readTools(f, &r)
		text := f.take("text").fields()
		nesting(flat).readFormat(text.take("format"), &r)
		text.take("verbosity").only(`"medium"`)
		text.end()
		r.MaxTokens = f.take("max_output_tokens").count(0, 1, noMost)
		r.TemplateArgs = readTemplateArgs(f)
		r.TopLogProbs = f.take("top_logprobs").count(0, 0, mostTop)
		for _, item := range f.take("include").list(mostItems) {
			const logProbs = "message.output_text.logprobs"
			r.LogProbs = item.word(logProbs, "reasoning.encrypted_content") == logProbs || r.LogProbs // No thought is hidden.
		}
		g.ask(r)
		readReasoning(f.take("reasoning").fields(), g)

		f.take("metadata").whole()
		f.skip("max_tool_calls") // It limits the calls of built-in tools, and there are none.
		f.take("background").only("false")
		f.take("truncation").only(`"disabled"`)
		f.take("context_management").only("[]")
		readStreamOptions(f)
		g.NewReply = func(model string, send Send) Reply {
			return &responseReply{head: with(echo, Object{"id": newID("resp_"), "created_at": now(), "model": model}), send: send}
		}
		return g
	})
}

// echoOf returns the fields of a response that repeat its request's.
func echoOf(f fields) Object {
	echo := Object{
		"instructions": nil, "max_output_tokens": nil, "metadata": Object{}, "parallel_tool_calls": true, "prompt_cache_key": nil, "reasoning": nil,
		"temperature": 1, "text": Object{"format": Object{"type": "text"}}, "tool_choice": "auto", "tools": []Object{}, "top_logprobs": 0, "top_p": 1,
	}
	for name := range echo {
		if v := f.at(name, f.unread[name]); v.given() {
			echo[name] = v.raw
		}
	}
	return with(echo, Object{"object": "response", "store": false, "background": false, "previous_response_id": nil, "truncation": "disabled"})
}

func readReasoning(f fields, g *Generation) {
	effort := f.take("effort")
	g.Effort, g.EffortParam = effort.word(efforts...), effort.path
	f.take("summary").only(`"auto"`)
	f.take("generate_summary").only(`"auto"`)
	f.take("context").only(`"auto"`)
	f.take("mode").only(`"standard"`)
	f.end()
}

func readInput(v value) (messages []generate.Message) {
	if v.isText() {
		return []generate.Message{{Role: "user", Content: v.text()}}
	}
	for _, item := range v.filledList(mostItems) {
		messages = appendItem(messages, item.fields())
	}
	if len(messages) == 0 {
		v.fail("has no message; give one")
	}
	return messages
}

func appendItem(messages []generate.Message, f fields) []generate.Message {
	defer f.end()
	f.skip("id", "status")
	switch cmp.Or(f.take("type").word("message", "function_call", "function_call_output", "reasoning"), "message") {
	case "reasoning":
		f.skip("summary", "content", "encrypted_content")
	case "message":
		f.skip("phase")
		role := readRole(f.take("role"))
		return append(messages, generate.Message{Role: role, Content: readContent(f.take("content").required(), "input_text", "output_text")})
	case "function_call_output":
		f.skip("name")
		id := f.take("call_id").filled()
		return append(messages, generate.Message{Role: "tool", ToolCallID: id, Content: readContent(f.take("output").required(), "input_text")})
	case "function_call": // The calls of one turn are items of their own, after its text.
		if len(messages) == 0 || messages[len(messages)-1].Role != "assistant" {
			messages = append(messages, generate.Message{Role: "assistant"})
		}
		turn := &messages[len(messages)-1]
		turn.ToolCalls = append(turn.ToolCalls, readCall(f, f.take("call_id").filled()))
	}
	return messages
}
