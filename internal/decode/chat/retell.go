package chat

import (
	"encoding/json"
	"slices"

	"github.com/ndtorch/ndtorch/internal/decode/chat/calls"
	"github.com/ndtorch/ndtorch/internal/decode/chat/jinja"
)

// Results go in a user's message, if the template has no place for them. A model that never learnt tags for them would repeat the tags.
const beforeResult, afterResults = "The function returned:\n", "\nUse this to answer in plain words."

// retell puts calls and results in a form that the template shows. It may change the messages, which are from matchResults.
func (h habits) retell(messages []Message) []Message {
	if h.shortIDs {
		shortenIDs(messages)
	}
	if h.calls && !h.parallel || h.callFormat().Between == "" {
		messages = oneCallAtATime(messages)
	}
	if !h.calls {
		writeCalls(messages, h.callFormat())
	}
	if !h.results {
		messages = resultsFromUser(messages)
	}
	return messages
}

func shortenIDs(messages []Message) {
	shorten := func(id *string) {
		if len(*id) != calls.IDLength {
			*id = calls.ID(*id)
		}
	}
	for i, m := range messages {
		if m.Role == "tool" {
			shorten(&messages[i].CallID)
		}
		for j := range m.Calls {
			shorten(&m.Calls[j].ID)
		}
	}
}

// oneCallAtATime gives each call a message of its own, followed by its result.
func oneCallAtATime(messages []Message) (all []Message) {
	for len(messages) > 0 {
		m := messages[0]
		messages = messages[1:]
		if len(m.Calls) < 2 {
			all = append(all, m)
			continue
		}
		for _, call := range m.Calls {
			all = append(all, Message{Role: m.Role, Content: m.Content, Calls: []calls.Call{call}})
			m.Content = ""
			for len(messages) > 0 && messages[0].CallID == call.ID {
				all, messages = append(all, messages[0]), messages[1:]
			}
		}
	}
	return all
}

// writeCalls moves each message's calls into its content.
func writeCalls(messages []Message, format *calls.Format) {
	for i, m := range messages {
		if len(m.Calls) == 0 {
			continue
		}
		parts := m.parts()
		if m.Content != "" {
			parts = append(parts, jinja.Own("\n"))
		}
		messages[i] = Message{Role: m.Role, written: append(parts, write(format, m.Calls)...)}
	}
}

func write(format *calls.Format, made []calls.Call) (parts []jinja.Text) {
	format.Write(made, func(text string, quoted bool) {
		if quoted {
			parts = append(parts, jinja.Quote(text))
		} else {
			parts = append(parts, jinja.Own(text))
		}
	})
	return parts
}

// resultsFromUser makes one user's message of results and of what the user says next, since roles may have to alternate.
func resultsFromUser(messages []Message) (all []Message) {
	for i, m := range messages {
		parts := m.parts()
		if m.Role == "tool" {
			parts = slices.Concat([]jinja.Text{jinja.Own(beforeResult)}, parts)
			if i+1 == len(messages) || messages[i+1].Role != "tool" {
				parts = append(parts, jinja.Own(afterResults))
			}
			m = Message{Role: "user", written: parts}
		}
		if m.Role == "user" && i > 0 && messages[i-1].Role == "tool" {
			last := &all[len(all)-1]
			last.written = append(append(last.written, jinja.Own("\n")), parts...)
		} else {
			all = append(all, m)
		}
	}
	return all
}

const (
	beforeTools = "You have access to these functions:\n<tools>"
	afterTools  = "</tools>\n\nIf none of the functions fits the question, answer it yourself in plain words. " +
		"If one does, reply only with the call, in this format:\n"
	afterSample = "\nWhen you have the function's result, answer in plain words."
)

// instruct tells a model of its tools: after the system message, or else before the first message.
func (h habits) instruct(messages []Message, tools []calls.Tool) []Message {
	sample := calls.Call{Name: "function_name", Arguments: json.RawMessage(`{"argument1": "value1", "argument2": "value2"}`)}
	words := slices.Concat([]jinja.Text{jinja.Own(beforeTools), jinja.Quote(calls.JSON(declare(tools))), jinja.Own(afterTools)},
		write(h.callFormat(), []calls.Call{sample}), []jinja.Text{jinja.Own(afterSample)})

	messages, blank := slices.Clone(messages), []jinja.Text{jinja.Own("\n\n")}
	first := slices.IndexFunc(messages, func(m Message) bool { return m.Role == "user" })
	switch {
	case h.system && messages[0].Role == "system":
		messages[0].written = slices.Concat(messages[0].parts(), blank, words)
	case h.system:
		messages = slices.Insert(messages, 0, Message{Role: "system", written: words})
	case first < 0:
		messages = slices.Insert(messages, 0, Message{Role: "user", written: words})
	default:
		messages[first].written = slices.Concat(words, blank, messages[first].parts())
	}
	return messages
}
