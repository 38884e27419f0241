package wire

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/generate"
)

// This file reads what a chat and a response spell alike: roles, contents, tools and formats.

func readRole(v value, more ...string) string {
	v.filled()
	role := v.word(append([]string{"system", "developer", "user", "assistant"}, more...)...)
	if role == "developer" {
		return "system"
	}
	return role
}

// readContent reads a string, or parts of text, which it puts on lines of their own.
func readContent(v value, kinds ...string) string {
	if !v.startsWith("[") {
		var text string
		v.decode(&text, "a string, or an array of parts")
		return text
	}
	var texts []string
	for _, item := range v.list(mostItems) {
		part := item.fields()
		part.kind(kinds...)
		texts = append(texts, part.take("text").required().text())
		part.skip("annotations", "logprobs", "parsed") // Clients send an earlier answer back as they hold it.
		part.end()
	}
	return strings.Join(texts, "\n")
}

// readCall takes the name and the arguments of a call that the model made earlier. Those that are no object are left as a string, for [nameArguments].
func readCall(f fields, id string) generate.ToolCall {
	f.skip("parsed_arguments")
	name, text := f.take("name").filled(), cmp.Or(strings.TrimSpace(f.take("arguments").text()), "{}")
	arguments := json.RawMessage(text)
	if text[0] != '{' || !json.Valid(arguments) {
		arguments, _ = json.Marshal(text) // Any string has a spelling.
	}
	return generate.ToolCall{ID: id, Name: name, Arguments: arguments}
}

// nameArguments makes an object of each earlier call's bare text, since templates take no other. OpenAI accepts any text there,
// and langchaingo's agents send back only the value of a tool's one parameter.
func nameArguments(r *generate.Request) {
	only := map[string]string{}
	for _, tool := range r.Tools {
		var schema struct{ Properties map[string]json.RawMessage }
		if json.Unmarshal(tool.Parameters, &schema) == nil && len(schema.Properties) == 1 {
			only[tool.Name] = slices.Collect(maps.Keys(schema.Properties))[0]
		}
	}
	for _, m := range r.Messages {
		for i, call := range m.ToolCalls {
			if call.Arguments[0] == '"' {
				m.ToolCalls[i].Arguments, _ = json.Marshal(Object{cmp.Or(only[call.Name], "input"): call.Arguments})
			}
		}
	}
}

// instruct puts a text at the start of the system message.
func instruct(messages []generate.Message, text string) []generate.Message {
	if text == "" {
		return messages
	} else if len(messages) > 0 && messages[0].Role == "system" {
		messages[0].Content = text + "\n\n" + messages[0].Content
		return messages
	}
	return slices.Insert(messages, 0, generate.Message{Role: "system", Content: text})
}

// A nesting reads the details of an object that has a type. A chat has them in a field of the type's name, and a response beside the type.
type nesting func(f fields, kind string, read func(fields))

func nested(f fields, kind string, read func(fields)) {
	details := f.take(kind).required().fields()
	read(details)
	details.end()
}

func flat(f fields, _ string, read func(fields)) { read(f) }

func (details nesting) readFunction(v value, read func(fields)) {
	f := v.fields()
	details(f, f.kind("function"), read)
	f.end()
}

func (details nesting) readTools(f fields, r *generate.Request) {
	for _, item := range f.take("tools").list(mostItems) {
		details.readFunction(item, func(tool fields) {
			tool.take("strict").flag(true) // Arguments always fit.
			r.Tools = append(r.Tools, generate.Tool{
				Name: tool.take("name").filled(), Description: tool.take("description").text(), Parameters: tool.take("parameters").whole(),
			})
		})
	}
	nameArguments(r)
	r.OneCall = !f.take("parallel_tool_calls").flag(true)
	choice := f.take("tool_choice")
	if choice.isObject() {
		details.readToolChoice(choice.fields(), r)
	} else {
		r.ToolChoice = choice.word("auto", "none", "required")
	}
	if r.ToolChoice == "required" && len(r.Tools) == 0 {
		choice.fail(`requires a call, and there are no "tools"; give some`)
	}
}

func (details nesting) readToolChoice(f fields, r *generate.Request) {
	defer f.end()
	offered, named := map[string]bool{}, map[string]bool{}
	for _, tool := range r.Tools {
		offered[tool.Name] = true
	}
	readName := func(tool fields) string {
		v := tool.take("name")
		name := v.filled()
		if !offered[name] {
			v.fail(`is %s, and none of the "tools" has that name`, quoted(name))
		}
		named[name] = true
		return name
	}
	narrow := func() { r.Tools = slices.DeleteFunc(r.Tools, func(t generate.Tool) bool { return !named[t.Name] }) }

	if kind := f.kind("function", "allowed_tools"); kind == "allowed_tools" {
		details(f, kind, func(allowed fields) {
			r.ToolChoice = allowed.take("mode").word("auto", "required")
			for _, item := range allowed.take("tools").required().list(mostItems) {
				details.readFunction(item, func(tool fields) { readName(tool) })
			}
		})
		narrow()
		return
	}
	details(f, "function", func(tool fields) { r.ToolChoice = readName(tool) })
	if named["auto"] || named["none"] || named["required"] { // The generator would not take it for a name.
		r.ToolChoice, r.OneCall = "required", true
		narrow()
	}
}

// readFormat comes after the messages and the tools.
func (details nesting) readFormat(v value, r *generate.Request) {
	const anyObject = `{"type": "object"}`
	f := v.fields()
	defer f.end()
	if len(f.unread) == 0 {
		return
	}
	switch kind := f.kind("text", "json_object", "json_schema"); kind {
	case "json_object":
		r.Schema = json.RawMessage(anyObject)
	case "json_schema":
		details(f, kind, func(format fields) {
			format.skip("name")
			format.take("strict").flag(true) // The answer always fits.
			r.Schema = format.take("schema").required().whole()
			r.Messages = instruct(r.Messages, format.take("description").text())
		})
	}
	if !slices.Contains([]string{"", "auto", "none"}, r.ToolChoice) { // An answer that must be calls has no text to shape.
		r.Schema = nil
	}
}
