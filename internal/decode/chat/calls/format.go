// Package calls knows the forms in which language models call tools. From one description of a form it
// writes calls, holds a model to it, and reads what the model wrote.
package calls

import (
	"encoding/json"
	"strings"
)

// Tool is a function that a model may call.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// Call is one use of a tool.
type Call struct {
	ID, Name  string
	Arguments json.RawMessage
}

// Format is how a family writes the calls of one answer:
//
//	Open Before call [Between call]... After
//
// where a call is Head, the tool's name, Middle, the arguments, and Tail.
// In these, ~ stands for a little white space or none, and the rest is exact.
type Format struct {
	// Opens are the spellings with which calls begin. The first is the usual one.
	Opens []string
	// Bare means that they are ordinary text, which begins a call only at the start of an answer.
	Bare bool

	Before, Between, After string // With no Between, an answer has one call.
	Head, Middle, Tail     string

	// Markers are the parts of all these that a vocabulary may have as one token.
	Markers []string

	// Fields is how the arguments are written, if not as a JSON object.
	Fields *Fields
	// Otherwise has the same Opens, and serves for tools whose schemas Fields cannot hold.
	Otherwise *Format
}

// Fields writes each argument as Head, its name, Middle, its value, and Tail. A value is JSON, or Python's True or False.
type Fields struct {
	Head, Middle, Tail, Between string
	// Unquoted means that a string is written as it is, and ends at Tail.
	Unquoted bool
}

const gap = "~"

const beforeName, beforeArguments = `{"name":~"`, `",~"arguments":~`

var tags = []string{"<tool_call>", "</tool_call>"}

var (
	// Hermes' format is also that of Qwen 2.5, Qwen 3 and SmolLM3.
	Hermes = &Format{
		Opens: tags[:1], Markers: tags, Between: "~<tool_call>",
		Head: gap + beforeName, Middle: beforeArguments, Tail: "}~</tool_call>",
	}
	// SmolLM2's format is also what we ask of a model that has none.
	SmolLM2 = &Format{
		Opens: tags[:1], Markers: tags, Before: "~[~", Between: ",~", After: "~]~</tool_call>",
		Head: beforeName, Middle: beforeArguments, Tail: "}",
	}
	// Qwen35 is the format of Qwen 3.5 and Qwen3-Coder.
	Qwen35 = &Format{
		Opens: tags[:1], Markers: tags, Between: "~<tool_call>",
		Head: "\n<function=", Middle: ">\n", Tail: "</function>\n</tool_call>",
		Fields:    &Fields{Head: "<parameter=", Middle: ">\n", Tail: "\n</parameter>\n", Unquoted: true},
		Otherwise: Hermes,
	}
	// Llama3 writes one call as its whole answer.
	Llama3 = &Format{
		Opens: []string{`{"name":`, `{"type": "function", "name":`, `{"type":"function","name":`}, Bare: true,
		Head: `~"`, Middle: `",~"parameters":~`, Tail: "}",
	}
	// MistralList is the format of Mistral 7B and Nemo.
	MistralList = &Format{
		Opens: []string{"[TOOL_CALLS]"}, Markers: []string{"[TOOL_CALLS]"}, Before: "~[", Between: ",~", After: "]",
		Head: beforeName, Middle: beforeArguments, Tail: "}",
	}
	// Mistral is the format of its later models.
	Mistral = &Format{
		Opens: []string{"[TOOL_CALLS]"}, Markers: []string{"[TOOL_CALLS]", "[ARGS]"}, Between: "[TOOL_CALLS]",
		Middle: "[ARGS]",
	}
	// LFM2 writes a list of Python's calls, or else of JSON.
	LFM2 = &Format{
		Opens: lfm2Tags[:1], Markers: lfm2Tags, Before: "[", Between: ", ", After: "]<|tool_call_end|>",
		Middle: "(", Tail: ")",
		Fields: &Fields{Middle: "=", Between: ", "},
		Otherwise: &Format{
			Opens: lfm2Tags[:1], Markers: lfm2Tags, Before: "[", Between: ", ", After: "]<|tool_call_end|>",
			Head: beforeName, Middle: beforeArguments, Tail: "}",
		},
	}
	lfm2Tags = []string{"<|tool_call_start|>", "<|tool_call_end|>"}
)

// formats has first, of those that open alike, the one to assume.
var formats = []*Format{Hermes, SmolLM2, Qwen35, Llama3, MistralList, Mistral, LFM2}

// roomForID is how many bytes a template may put between a call's name and its arguments.
const roomForID = 3 * IDLength

// Writing returns the format in which a text has a call, or nil.
func Writing(text string, call Call) *Format {
	for _, f := range formats {
		var arguments strings.Builder
		f.writeArguments(call.Arguments, func(s string, _ bool) { arguments.WriteString(s) })
		before, _, found := strings.Cut(outline(text), outline(f.Middle+arguments.String()))
		head := outline(f.Opens[0] + f.Before + f.Head + call.Name)
		if found && strings.Contains(before[max(len(before)-len(head)-roomForID, 0):], head) {
			return f
		}
	}
	return nil
}

// Mentioned returns the format whose start a text shows, or else one whose marker is a token, or nil.
func Mentioned(text string, isToken func(string) bool) *Format {
	for _, f := range formats {
		if !f.Bare && strings.Contains(outline(text), outline(f.Opens[0]+f.Before+f.Head)) {
			return f
		}
	}
	for _, f := range formats {
		if !f.Bare && isToken(f.Opens[0]) {
			return f
		}
	}
	return nil
}

// outline leaves out what templates write in different ways.
var outline = strings.NewReplacer(gap, "", " ", "", "\n", "", "\t", "", `"`, "", "'", "").Replace
