package wire

import (
	"maps"

	"github.com/ndtorch/ndtorch/generate"
)

// choices is what the replies of chats and of completions have in common.
type choices struct {
	head               Object // the fields of every event
	send               Send
	streams, withUsage bool
	finished           []Object
}

func newChoices(head Object, g *Generation, withUsage bool, send Send) *choices {
	if withUsage {
		head["usage"] = nil
	}
	return &choices{head, send, g.Stream, withUsage, make([]Object, len(g.Requests))}
}

func (c *choices) finish(index int, choice Object) {
	choice["index"] = index
	c.finished[index] = choice
}

func (c *choices) sendChoice(index int, fields Object) {
	choice := with(Object{"index": index, "logprobs": nil, "finish_reason": nil}, fields)
	c.send("", with(c.head, Object{"choices": []Object{choice}}))
}

func (c *choices) end(kind string, u Usage) Object {
	usage := Object{
		"prompt_tokens": u.Prompt, "completion_tokens": u.Answer, "total_tokens": u.Prompt + u.Answer,
		"prompt_tokens_details": Object{"cached_tokens": u.Cached}, "completion_tokens_details": Object{"reasoning_tokens": u.Reasoning},
	}
	if c.withUsage {
		c.send("", with(c.head, Object{"choices": []Object{}, "usage": usage}))
	}
	c.send("", Done)
	return with(c.head, Object{"object": kind, "choices": c.finished, "usage": usage})
}

func (c *choices) Fail(err *Error) { c.send("", err.Body()) }

func finishReason(result *generate.Result) string {
	switch {
	case result.Reason == generate.ReasonLength:
		return "length"
	case len(result.ToolCalls) > 0:
		return "tool_calls"
	}
	return "stop"
}

// with returns a copy of an object with more fields.
func with(o, more Object) Object {
	o = maps.Clone(o)
	maps.Copy(o, more)
	return o
}

// each never returns nil, which JSON would spell as null.
func each[T, U any](items []T, shape func(T) U) []U {
	shaped := make([]U, len(items))
	for i, item := range items {
		shaped[i] = shape(item)
	}
	return shaped
}
