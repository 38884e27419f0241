package generate

import (
	"bytes"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/decode/chat/calls"
)

// Tool is a function of yours that the model may ask you to run.
type Tool struct {
	// Name has up to 128 letters, digits and characters of "_-.:/". Description tells the model when the tool helps.
	Name, Description string
	// Parameters is the JSON Schema of an object, which has the arguments. With none, the tool takes no arguments.
	Parameters json.RawMessage
}

// ToolCall is the model's wish that a tool be run.
type ToolCall struct {
	// ID goes in the ToolCallID of the message that gives the result.
	ID, Name string
	// Arguments is a JSON object that fits the tool's Parameters.
	Arguments json.RawMessage
}

// The values of ToolChoice that name no tool.
const toolsAuto, toolsNone, toolsRequired = "auto", "none", "required"

const maxToolName = 128

// namedTool returns the tool that ToolChoice names, or "".
func (r Request) namedTool() string {
	if slices.Contains([]string{toolsAuto, toolsNone, toolsRequired}, r.ToolChoice) {
		return ""
	}
	return r.ToolChoice
}

func (r Request) mustCall() bool { return r.ToolChoice == toolsRequired || r.namedTool() != "" }

func (r Request) checkTools() error {
	names := map[string]bool{}
	for i, t := range r.Tools {
		parameters := given(t.Parameters)
		switch {
		case !calls.IsName(t.Name) || len(t.Name) > maxToolName:
			return faultf(ErrInvalidRequest, `tool %d is named %.60q; give it from 1 to %d letters, digits and characters of "_-.:/"`, i, t.Name, maxToolName)
		case names[t.Name]:
			return faultf(ErrInvalidRequest, "two tools are named %q; give each its own name", t.Name)
		case !utf8.ValidString(t.Description) || !utf8.Valid(parameters):
			return faultf(ErrInvalidRequest, "the tool %q is not valid UTF-8; convert it, or mend it with strings.ToValidUTF8", t.Name)
		case len(parameters) > 0 && (parameters[0] != '{' || !json.Valid(parameters)):
			return faultf(ErrInvalidRequest, `the parameters of the tool %q are not a JSON object; give a schema such as {"type": "object", "properties": {...}}`, t.Name)
		}
		names[t.Name] = true
	}
	switch {
	case r.namedTool() != "" && !names[r.ToolChoice]:
		return faultf(ErrInvalidRequest, `ToolChoice is %.60q, and no tool has that name; give a tool's name, "required", "none" or ""`, r.ToolChoice)
	case r.mustCall() && len(r.Tools) == 0:
		return faultf(ErrInvalidRequest, "ToolChoice requires a call, and there are no Tools; give some")
	case r.mustCall() && (r.bindsText() || r.Continue):
		return faultf(ErrInvalidRequest, "ToolChoice requires a call, so the answer has no text for Schema, Choices or Continue; leave one of them out")
	}
	return nil
}

// given returns nil for null, which is how encoding/json writes a value that was not given.
func given(value json.RawMessage) json.RawMessage {
	if value == nil || string(bytes.TrimSpace(value)) == "null" {
		return nil
	}
	return append(json.RawMessage{}, bytes.TrimSpace(value)...)
}

// shownTools returns the tools that the prompt describes.
func (r Request) shownTools() []calls.Tool {
	return r.tools(`{"type": "object", "properties": {}}`)
}

// callableTools returns the tools that the answer may call.
func (r Request) callableTools() []calls.Tool {
	tools := r.tools(`{"type": "object", "additionalProperties": false}`)
	return slices.DeleteFunc(tools, func(t calls.Tool) bool { return r.namedTool() != "" && t.Name != r.ToolChoice })
}

// tools takes the schema of one that has no parameters.
func (r Request) tools(without string) (tools []calls.Tool) {
	if r.ToolChoice == toolsNone {
		return nil
	}
	for _, t := range r.Tools {
		if t.Parameters = given(t.Parameters); len(t.Parameters) == 0 {
			t.Parameters = json.RawMessage(without)
		}
		tools = append(tools, calls.Tool(t))
	}
	return tools
}
