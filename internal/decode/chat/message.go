package chat

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/decode/chat/calls"
	"github.com/ndtorch/ndtorch/internal/decode/chat/jinja"
)

// Message is one turn of a conversation.
type Message struct {
	Role, Content string
	// Trusted lets the content spell special tokens, as a prompt from the checkpoint may.
	Trusted bool
	// Calls are an assistant's. CallID is that of the call whose result this is.
	Calls  []calls.Call
	CallID string

	tool    string       // the name in that call
	written []jinja.Text // if not nil, the content with our own words in it
}

// check takes the message's place in its conversation.
func (m Message) check(i int) error {
	switch {
	case m.Role == "":
		return invalid(`message %d has no role; give it "system", "user" or "assistant"`, i)
	case !utf8.ValidString(m.Role) || !utf8.ValidString(m.Content) || !utf8.ValidString(m.CallID):
		return invalid("message %d is not valid UTF-8; convert it, or mend it with strings.ToValidUTF8", i)
	case len(m.Calls) > 0 && m.Role != "assistant":
		return invalid(`message %d has calls, so its role must be "assistant"`, i)
	case m.CallID != "" && m.Role != "tool":
		return invalid(`message %d is the result of a call, so its role must be "tool"`, i)
	}
	for j, call := range m.Calls {
		arguments := bytes.TrimSpace(call.Arguments)
		switch {
		case call.Name == "":
			return invalid("call %d of message %d has no name; give it that of its tool", j, i)
		case !utf8.ValidString(call.ID) || !utf8.ValidString(call.Name) || !utf8.Valid(arguments):
			return invalid("call %d of message %d is not valid UTF-8; convert it", j, i)
		case len(arguments) > 0 && (arguments[0] != '{' || !json.Valid(arguments)):
			return invalid("the arguments of call %d of message %d are not a JSON object; give them as the answer had them", j, i)
		}
	}
	return nil
}

func (m Message) parts() []jinja.Text {
	switch {
	case m.written != nil:
		return slices.Clip(m.written)
	case m.Trusted:
		return []jinja.Text{jinja.Own(m.Content)}
	}
	return []jinja.Text{jinja.Quote(m.Content)}
}

// messages returns them as a template takes them.
func (c Conversation) messages() (jinja.Value, error) {
	list := make([]jinja.Value, len(c.Messages))
	for i, m := range c.Messages {
		if err := m.check(i); err != nil {
			return nil, err
		}
		parts := m.parts()
		if c.Continue && i == len(list)-1 {
			parts = append(parts, jinja.Own(continueTag))
		}
		message := &jinja.Dict{}
		message.Set("role", role(m.Role))
		if m.CallID != "" {
			message.Set("tool_call_id", jinja.Quote(m.CallID))
			message.Set("name", jinja.Quote(m.tool))
		}
		message.Set("content", c.content(jinja.Join(parts...)))
		if len(m.Calls) > 0 {
			made, err := c.calls(m.Calls)
			if err != nil {
				return nil, invalid("the arguments of a call in message %d cannot be read: %v", i, err)
			}
			message.Set("tool_calls", made)
		}
		list[i] = message
	}
	return jinja.List(list...), nil
}

var plainWord = regexp.MustCompile(`^[[:alpha:]][\w-]*$`)

// role leaves a plain word unquoted, since templates make special tokens of it, as in '<|' + role + '|>'.
func role(name string) jinja.Text {
	if plainWord.MatchString(name) {
		return jinja.Own(name)
	}
	return jinja.Quote(name)
}

func (c Conversation) content(text jinja.Text) jinja.Value {
	if !c.InParts {
		return text
	}
	part := &jinja.Dict{}
	part.Set("type", jinja.Own("text"))
	part.Set("text", text)
	return jinja.List(part)
}

func (c Conversation) calls(made []calls.Call) (_ jinja.Value, err error) {
	list := make([]jinja.Value, len(made))
	for i, call := range made {
		var arguments jinja.Value = jinja.Quote(string(call.Arguments))
		if !c.argumentsAsText {
			if arguments, err = jinja.FromJSON(call.Arguments, jinja.Quote); err != nil {
				return nil, err
			}
		}
		function, item := &jinja.Dict{}, &jinja.Dict{}
		function.Set("name", jinja.Quote(call.Name))
		function.Set("arguments", arguments)
		item.Set("id", jinja.Quote(call.ID))
		item.Set("type", jinja.Own("function"))
		item.Set("function", function)
		list[i] = item
	}
	return jinja.List(list...), nil
}
