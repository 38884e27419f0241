package wire

import (
	"cmp"

	"github.com/ndtorch/ndtorch/generate"
)

// ParseChat reads a request to /v1/chat/completions.
func ParseChat(body []byte, limits Limits) (*Generation, error) {
	return parse(body, func(f fields) *Generation {
		g, r := readGeneration(f)
		for _, item := range f.take("messages").filledList(mostItems) {
			r.Messages = append(r.Messages, readMessage(item.fields()))
		}
		nesting(nested).readTools(f, &r)
		nesting(nested).readFormat(f.take("response_format"), &r)
		r.MaxTokens = cmp.Or(f.take("max_completion_tokens").count(0, 1, noMost), f.take("max_tokens").count(0, 1, noMost))
		r.TemplateArgs = readTemplateArgs(f)
		top := f.take("top_logprobs")
		r.LogProbs, r.TopLogProbs = f.take("logprobs").flag(false), top.count(0, 0, mostTop)
		if r.TopLogProbs > 0 && !r.LogProbs {
			top.fail(`needs "logprobs": true`)
		}
		effort := f.take("reasoning_effort")
		g.Effort, g.EffortParam = effort.word(efforts...), effort.path
		g.Choices = f.take("n").count(1, 1, limits.Choices)
		g.ask(r)

		f.skip("metadata", "prediction")
		f.take("modalities").only(`["text"]`, "[]")
		f.take("verbosity").only(`"medium"`, `""`)
		f.take("functions").only("[]")
		f.take("function_call").only(`"none"`, `"auto"`, `""`)
		withUsage := readStreamOptions(f)
		g.NewReply = func(model string, send Send) Reply {
			head := Object{"id": newID("chatcmpl-"), "object": "chat.completion.chunk", "created": now(), "model": model}
			return &chatReply{newChoices(head, g, withUsage, send), r.LogProbs, make([]bool, len(g.Requests)), make([]int, len(g.Requests))}
		}
		return g
	})
}

func readMessage(f fields) generate.Message {
	defer f.end()
	m := generate.Message{Role: readRole(f.take("role"), "tool")}
	content := f.take("content")
	switch m.Role {
	case "assistant":
		for _, item := range f.take("tool_calls").list(mostItems) {
			call := item.fields()
			call.skip("index")
			call.take("type").word("function")
			id := call.take("id").text()
			nested(call, "function", func(function fields) { m.ToolCalls = append(m.ToolCalls, readCall(function, id)) })
			call.end()
		}
		f.skip("reasoning_content", "reasoning", "annotations", "parsed")
	case "tool":
		m.ToolCallID = f.take("tool_call_id").required().text()
		f.skip("name") // It repeats the call's.
	default:
		content.required()
	}
	m.Content = readContent(content, "text")
	f.take("name").only(`""`)
	f.take("refusal").only(`""`)
	f.take("tool_call_id").only(`""`)
	f.take("tool_calls").only("[]")
	return m
}

type chatReply struct {
	*choices
	scored bool
	begun  []bool // for each choice
	calls  []int  // that each choice has sent
}

func (r *chatReply) Add(choice int, c generate.Chunk) {
	if c.Result != nil {
		r.finish(choice, r.whole(c.Result))
	}
	if !r.streams {
		return
	}
	if !r.begun[choice] {
		r.begun[choice] = true
		r.sendChoice(choice, Object{"delta": Object{"role": "assistant", "content": ""}})
	}
	delta := Object{}
	if c.Reasoning != "" {
		delta["reasoning_content"] = c.Reasoning
	}
	if c.Text != "" {
		delta["content"] = c.Text
	}
	if scores := scoresOf(c); len(delta) > 0 || len(scores) > 0 {
		r.sendChoice(choice, Object{"delta": delta, "logprobs": r.logProbs(scores)})
	}
	for _, call := range c.ToolCalls {
		r.sendCall(choice, call)
	}
	if c.Result != nil {
		r.sendChoice(choice, Object{"delta": Object{}, "finish_reason": finishReason(c.Result)})
	}
}

// sendCall gives each call an event of its own, which is all that some clients can gather.
func (r *chatReply) sendCall(choice int, call generate.ToolCall) {
	shaped := chatCall(call)
	shaped["index"] = r.calls[choice]
	r.calls[choice]++
	r.sendChoice(choice, Object{"delta": Object{"tool_calls": []Object{shaped}}})
}

func (r *chatReply) whole(result *generate.Result) Object {
	message := Object{"role": "assistant", "content": result.Text, "refusal": nil}
	if result.Reasoning != "" {
		message["reasoning_content"] = result.Reasoning
	}
	if len(result.ToolCalls) > 0 {
		message["content"], message["tool_calls"] = orNull(result.Text), each(result.ToolCalls, chatCall)
	}
	return Object{"message": message, "logprobs": r.logProbs(withoutEnd(result.LogProbs, result)), "finish_reason": finishReason(result)}
}

func (r *chatReply) logProbs(scores []generate.LogProb) any {
	if !r.scored {
		return nil
	}
	return Object{"content": each(scores, placeScores), "refusal": nil}
}

func (r *chatReply) End(u Usage) Object { return r.end("chat.completion", u) }

func chatCall(call generate.ToolCall) Object {
	return Object{"id": call.ID, "type": "function", "function": Object{"name": call.Name, "arguments": string(call.Arguments)}}
}
