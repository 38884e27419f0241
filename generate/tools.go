package generate

import "encoding/json"

// ToolCall is the model's wish that a tool be run.
type ToolCall struct {
	// ID goes in the ToolCallID of the message that gives the result.
	ID, Name string
	// Arguments is a JSON object that fits the tool's Parameters.
	Arguments json.RawMessage
}
