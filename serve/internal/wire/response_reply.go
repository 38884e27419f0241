package wire

import (
	"strings"

	"github.com/ndtorch/ndtorch/generate"
)

// responseReply builds a response's items, and tells of each change in an event.
type responseReply struct {
	head   Object
	send   Send
	events int

	output []Object           // the finished items
	open   *textItem          // the one after those, or nil
	scores []generate.LogProb // of tokens that have yet to give anything
	cut    bool               // The answer reached its limit.
}

// A textItem is a thought or a message, which has one part.
type textItem struct {
	*textKind
	id     string
	text   strings.Builder
	scores []generate.LogProb
}

type textKind struct {
	prefix, part string // of its id, and the type of its part
	item         Object
}

var (
	thought = &textKind{"rs_", "reasoning_text", Object{"type": "reasoning", "summary": []Object{}}}
	message = &textKind{"msg_", "output_text", Object{"type": "message", "role": "assistant"}}
)

func (t *textItem) shape(status string, content ...Object) Object {
	return with(t.item, Object{"id": t.id, "status": status, "content": append([]Object{}, content...)})
}

func (t *textItem) content() Object {
	part := t.scored(Object{"type": t.part, "text": t.text.String()}, t.scores)
	if t.textKind == message {
		part["annotations"] = []Object{}
	}
	return part
}

func (t *textItem) scored(o Object, scores []generate.LogProb) Object {
	if t.textKind == message {
		o["logprobs"] = each(scores, placeScores)
	}
	return o
}

func (r *responseReply) tell(event string, fields Object) {
	fields["type"], fields["sequence_number"] = "response."+event, r.events
	r.events++
	r.send("response."+event, fields)
}

func (r *responseReply) tellOfItem(event string, item Object) {
	r.tell(event, Object{"output_index": len(r.output), "item": item})
}

func (r *responseReply) tellOfPart(event string, fields Object) {
	r.tell(event, with(fields, Object{"output_index": len(r.output), "item_id": r.open.id, "content_index": 0}))
}

func (r *responseReply) shape(status string) Object {
	return with(r.head, Object{"status": status, "output": append([]Object{}, r.output...), "error": nil, "incomplete_details": nil, "usage": nil})
}

func (r *responseReply) Add(_ int, c generate.Chunk) {
	if r.events == 0 {
		r.tell("created", Object{"response": r.shape("in_progress")})
		r.tell("in_progress", Object{"response": r.shape("in_progress")})
	}
	r.scores = append(r.scores, scoresOf(c)...)
	if c.Reasoning != "" {
		r.write(thought, c.Reasoning)
	}
	if c.Text != "" {
		r.write(message, c.Text)
	}
	for _, call := range c.ToolCalls {
		r.call(call)
	}
	if c.Result != nil {
		r.cut = c.Result.Reason == generate.ReasonLength
	}
}

func (r *responseReply) begin(kind *textKind) {
	r.close("completed")
	r.open = &textItem{textKind: kind, id: newID(kind.prefix)}
	r.tellOfItem("output_item.added", r.open.shape("in_progress"))
	r.tellOfPart("content_part.added", Object{"part": r.open.content()})
}

func (r *responseReply) write(kind *textKind, text string) {
	if r.open == nil || r.open.textKind != kind {
		r.begin(kind)
	}
	r.open.text.WriteString(text)
	r.tellOfPart(kind.part+".delta", r.open.scored(Object{"delta": text}, r.scores))
	r.open.scores, r.scores = append(r.open.scores, r.scores...), nil
}

func (r *responseReply) close(status string) {
	t := r.open
	if t == nil {
		return
	}
	r.tellOfPart(t.part+".done", t.scored(Object{"text": t.text.String()}, t.scores))
	r.tellOfPart("content_part.done", Object{"part": t.content()})
	r.finish(t.shape(status, t.content()))
}

func (r *responseReply) finish(item Object) {
	r.tellOfItem("output_item.done", item)
	r.output, r.open = append(r.output, item), nil
}

func (r *responseReply) call(call generate.ToolCall) {
	r.close("completed")
	id, arguments := newID("fc_"), string(call.Arguments)
	item := Object{"id": id, "type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": "", "status": "in_progress"}
	r.tellOfItem("output_item.added", item)
	r.tell("function_call_arguments.delta", Object{"output_index": len(r.output), "item_id": id, "delta": arguments})
	r.tell("function_call_arguments.done", Object{"output_index": len(r.output), "item_id": id, "name": call.Name, "arguments": arguments})
	r.finish(with(item, Object{"arguments": arguments, "status": "completed"}))
	r.scores = nil
}

func (r *responseReply) End(u Usage) Object {
	status, ending := "completed", Object{"completed_at": now()}
	if r.cut {
		status, ending = "incomplete", Object{"incomplete_details": Object{"reason": "max_output_tokens"}}
	}
	if r.open == nil && len(r.output) == 0 { // Clients take a response with no item for a failure.
		r.begin(message)
	}
	r.close(status)
	ending["usage"] = Object{
		"input_tokens": u.Prompt, "output_tokens": u.Answer, "total_tokens": u.Prompt + u.Answer,
		// Keeping a prompt costs nothing more here, so none of it counts as written to the cache.
		"input_tokens_details": Object{"cached_tokens": u.Cached, "cache_write_tokens": 0}, "output_tokens_details": Object{"reasoning_tokens": u.Reasoning},
	}
	response := with(r.shape(status), ending)
	r.tell(status, Object{"response": response})
	return response
}

func (r *responseReply) Fail(err *Error) {
	r.tell("failed", Object{"response": with(r.shape("failed"), Object{"error": Object{"code": "server_error", "message": err.Message}})})
}
