package chat

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/decode/chat/calls"
)

// habits are what a template does with tools. They are learnt by giving it some samples.
type habits struct {
	system bool   // It shows a system message.
	tools  string // the variable whose tools it shows, if any
	format *calls.Format

	calls, parallel, results bool // It shows a message's call, several of them, and a result.
	argumentsAsText          bool // It takes arguments as a string of JSON, and not as an object.
	shortIDs                 bool // It refuses ids that are not of calls.IDLength.
}

// toolVariables are the names under which templates take tools. The second is SmolLM3's.
var toolVariables = []string{"tools", "xml_tools"}

// The samples' words are in no template.
const sampleOrder, sampleValue, sampleResult = "qzorder", "qzvalue", "qzresult"

var (
	sampleQuestion = Message{Role: "user", Content: "qzquestion"}
	sampleTool     = calls.Tool{Name: "qztool", Description: "qzpurpose", Parameters: json.RawMessage(
		`{"type": "object", "properties": {"qzkey": {"type": "string", "description": "qzmeaning"}}, "required": ["qzkey"]}`)}
)

func sampleCall(id, value string) calls.Call {
	return calls.Call{ID: id, Name: sampleTool.Name, Arguments: json.RawMessage(`{"qzkey": "` + value + `"}`)}
}

func learnHabits(t *Template, isToken func(string) bool) habits {
	var h habits
	// show returns nothing if the template fails.
	show := func(variable string, messages ...Message) string {
		c := Conversation{Messages: messages, Variables: map[string]any{"add_generation_prompt": true}, argumentsAsText: h.argumentsAsText}
		if variable != "" {
			c.Variables[variable] = declare([]calls.Tool{sampleTool})
		}
		prompt, _ := t.Render(context.Background(), c)
		return prompt.Text
	}
	showUse := func(made ...calls.Call) string {
		messages := []Message{sampleQuestion, {Role: "assistant", Calls: made}}
		for _, call := range made {
			messages = append(messages, Message{Role: "tool", Content: sampleResult, CallID: call.ID, tool: call.Name})
		}
		return show(h.tools, messages...)
	}

	if i := slices.IndexFunc(toolVariables, func(v string) bool { return strings.Contains(show(v, sampleQuestion), sampleTool.Name) }); i >= 0 {
		h.tools = toolVariables[i]
	}
	h.system = strings.Contains(show(h.tools, Message{Role: "system", Content: sampleOrder}, sampleQuestion), sampleOrder)

	call := sampleCall(calls.ID(1), sampleValue)
	use := showUse(call)
	if !strings.Contains(use, sampleValue) || strings.Contains(use, "{'qzkey': '") { // The second is a dict that Python printed.
		h.argumentsAsText = true
		use = showUse(call)
	}
	h.calls, h.results = strings.Contains(use, sampleValue), strings.Contains(use, sampleResult)
	if h.calls {
		both := showUse(call, sampleCall(calls.ID(2), "qzother"))
		h.parallel = strings.Contains(both, sampleValue) && strings.Contains(both, "qzother")
		h.shortIDs = showUse(sampleCall("call_of_another_length", sampleValue)) == ""
		h.format = calls.Writing(use, call)
	} else if h.tools != "" {
		h.format = calls.Mentioned(show(h.tools, sampleQuestion), isToken)
	}
	return h
}

// declaration is a tool as templates take it.
type declaration struct {
	Type     string     `json:"type"`
	Function calls.Tool `json:"function"`
}

func declare(tools []calls.Tool) (all []declaration) {
	for _, tool := range tools {
		all = append(all, declaration{"function", tool})
	}
	return all
}
