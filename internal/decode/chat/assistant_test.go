package chat_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/decode/chat"
	"github.com/ndtorch/ndtorch/internal/decode/chat/calls"
)

// assistant has one of the templates in testdata. Its vocabulary has LFM2's marker.
func assistant(t *testing.T, name string) *chat.Assistant {
	source, err := os.ReadFile(filepath.Join("testdata", name+".jinja"))
	require.NoError(t, err)
	template := parse(t, string(source))
	return chat.NewAssistant(template, template, func(spelling string) bool { return spelling == "<|tool_call_start|>" })
}

func layOut(t *testing.T, name string, q chat.Question) chat.Turn {
	turn, err := assistant(t, name).LayOut(t.Context(), q)
	require.NoError(t, err, name)
	return turn
}

// formats has that of each template.
var formats = map[string]*calls.Format{
	"hermes": calls.Hermes, "qwen35": calls.Qwen35, "llama3": calls.Llama3, "mistral_list": calls.MistralList, "mistral": calls.Mistral,
	"lfm2": calls.LFM2, "smollm3": calls.Hermes, "text_arguments": calls.Hermes,
	"unknown_format": calls.SmolLM2, "no_tools": calls.SmolLM2, "two_roles": calls.SmolLM2,
}

func question(tools []calls.Tool, messages ...chat.Message) chat.Question {
	return chat.Question{Conversation: chat.Conversation{Messages: messages}, Tools: tools}
}

// agent is a conversation in which each text of the caller's has a mark. Its results come out of order.
func agent(mark string) chat.Question {
	tool := calls.Tool{Name: "find", Description: "purpose" + mark, Parameters: json.RawMessage(`{"properties": {"key` + mark + `": {}}}`)}
	return question([]calls.Tool{tool},
		chat.Message{Role: "user", Content: "question" + mark},
		chat.Message{Role: "assistant", Calls: []calls.Call{
			{ID: "call_1" + mark, Name: "find", Arguments: json.RawMessage(`{"key": "first` + mark + `"}`)},
			{ID: "call_2" + mark, Name: "find", Arguments: json.RawMessage(`{"key": "second` + mark + `"}`)},
		}},
		chat.Message{Role: "tool", CallID: "call_2" + mark, Content: "result2" + mark},
		chat.Message{Role: "tool", CallID: "call_1" + mark, Content: "result1" + mark},
		chat.Message{Role: "user", Content: "thanks" + mark},
	)
}

// The record comes from scripts/fixtures/conversations.py.
func TestToolsAndContinuedMessagesAreLaidOutAsInTransformers(t *testing.T) {
	var record struct {
		Questions map[string]chat.Question
		Want      map[string]map[string]string
	}
	data, err := os.ReadFile("testdata/conversations.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &record))
	require.NotEmpty(t, record.Want)
	for name, prompts := range record.Want {
		for asked, want := range prompts {
			assert.Equal(t, want, layOut(t, name, record.Questions[asked]).Text, "%s: %s", name, asked)
		}
	}
}

func TestEveryTemplateShowsToolsCallsAndResultsAsText(t *testing.T) {
	const mark = "</s>!"
	for name, format := range formats {
		q := agent(mark)
		turn := layOut(t, name, q)
		assert.Same(t, format, turn.Format, name)
		assert.Equal(t, agent(mark), q, "the caller's conversation is left as it was")
		for _, word := range []string{"purpose", "key", "question", "first", "second", "result1", "result2", "thanks"} {
			assert.Contains(t, turn.Text, word+mark, name)
		}
		assert.Less(t, strings.Index(turn.Text, "result1"), strings.Index(turn.Text, "result2"), name)
		assert.NotContains(t, turn.Text, "{'key': ", name)

		own := []byte(turn.Text)
		for _, span := range turn.Quoted {
			clear(own[span.Start:span.End])
		}
		assert.NotContains(t, string(own), mark, name)
		assert.Contains(t, string(own), format.Opens[0][:1], "%s: a marker must be able to become its token", name)
	}
}

func TestWhatATemplateLacksIsWrittenForIt(t *testing.T) {
	for name, want := range map[string]string{
		"lfm2":    `<s>assistant` + "\n" + `<|tool_call_start|>[find(key="first"), find(key="second")]<|tool_call_end|></s><s>tool` + "\nresult1</s>",
		"smollm3": "<s>assistant\n<tool_call>\n" + `{"name": "find", "arguments": {"key": "first"}}` + "\n</tool_call>\n<tool_call>\n",
		"llama3":  `{"key": "first"}}</s><s>tool` + "\nresult1</s><s>assistant\n" + `{"name": "find", "parameters": {"key": "second"}}`,
		"two_roles": `{"key": "second"}}]</tool_call></s><s>user` +
			"\nThe function returned:\nresult1\nThe function returned:\nresult2\nUse this to answer in plain words.\nthanks</s>",
		"text_arguments": `<tool_call>{"name": "find", "arguments": {"key": "first"}}</tool_call>`,
	} {
		assert.Contains(t, layOut(t, name, agent("")).Text, want, name)
	}
}

func TestIDsAreShortenedAlikeInCallsAndResults(t *testing.T) {
	assert.Equal(t, 2, strings.Count(layOut(t, "mistral_list", agent("")).Text, calls.ID("call_1")))
	assert.Contains(t, layOut(t, "mistral", agent("")).Text, "[CALL_ID]call_1")

	bare := question(nil, chat.Message{Role: "user"}, chat.Message{Role: "assistant", Calls: []calls.Call{{Name: "f"}}}, chat.Message{Role: "tool"})
	assert.Equal(t, 2, strings.Count(layOut(t, "mistral_list", bare).Text, calls.ID(1, 0)))
}

func TestToolsThatATemplateLeavesOutAreDescribed(t *testing.T) {
	for _, asked := range []string{"a", "Please find it."} { // The second has the tool's name.
		q := question(agent("").Tools, chat.Message{Role: "system", Content: "/system_override"}, chat.Message{Role: "user", Content: asked})
		assert.Regexp(t, `(?s)^<s>system\n/system_override\n\n.*"purpose".*<tool_call>\n\{`, layOut(t, "smollm3", q).Text)
	}
}

// Hermes' own template for tools calls itself for ever on a parameter that may be null.
func TestTheDefaultTemplateServesForToolsOnWhichTheOtherFails(t *testing.T) {
	const messages = `{% for m in messages %}{{ m.content }}{% endfor %}`
	const names = `{% for tool in tools %}{{ tool.function.name }}
		{%- for p in tool.function.parameters.properties.values() %}{{ ':' + p.type }}{% endfor %}{% endfor %}<tool_call>{"name": `
	a := chat.NewAssistant(parse(t, "plain "+messages), parse(t, names+messages), func(string) bool { return false })
	for kind, want := range map[string]string{`"string"`: `^find:string`, `["string", "null"]`: `(?s)^plain .*"find".*"null"`} {
		tool := calls.Tool{Name: "find", Parameters: json.RawMessage(`{"properties": {"key": {"type": ` + kind + `}}}`)}
		turn, err := a.LayOut(t.Context(), question([]calls.Tool{tool}, chat.Message{Role: "user", Content: "a"}))
		require.NoError(t, err)
		assert.Regexp(t, want, turn.Text)
	}
}

func TestAFormatThatWeCannotReadIsTaughtOnlyIfTheCallIsForced(t *testing.T) {
	q := agent("")
	assert.NotContains(t, layOut(t, "unknown_format", q).Text, ">>>")
	q.MustCall = true
	assert.Contains(t, layOut(t, "unknown_format", q).Text, "write >>>NAME")
}

func TestThePromptSaysWhereAnAnswerStandsInItsThought(t *testing.T) {
	think := chat.Thought{Open: "<think>", Close: "</think>"}
	for _, c := range []struct {
		template, user, started string
		enable                  any
		want                    chat.Turn
	}{
		{template: "no_tools"},
		{template: "hermes", want: chat.Turn{Thought: think}},
		{template: "hermes", user: "<think>", want: chat.Turn{Thought: think}},
		{template: "hermes", enable: true, want: chat.Turn{Thought: think, Thinking: true}},
		{template: "hermes", enable: false},
		{template: "hermes", started: "It", want: chat.Turn{Start: "It"}},
		{template: "hermes", started: "<think>Hm", want: chat.Turn{Thought: think, Thinking: true}},
		{template: "hermes", started: "<think>Hm</think>\n{", want: chat.Turn{Start: "{"}},
	} {
		q := question(nil, chat.Message{Role: "user", Content: c.user})
		q.Variables = map[string]any{"enable_thinking": c.enable}
		if c.started != "" {
			q.Messages, q.Continue = append(q.Messages, chat.Message{Role: "assistant", Content: c.started}), true
		}
		turn := layOut(t, c.template, q)
		turn.Prompt = chat.Prompt{}
		assert.Equal(t, c.want, turn, "%+v", c)
	}
}

func TestFaultsOfAConversationWithToolsAreNamed(t *testing.T) {
	for want, spoil := range map[string]func(*chat.Question){
		`call "other", which the message before`: func(q *chat.Question) { q.Messages[2].CallID = "other" },
		"message 1 is the result of the call":    func(q *chat.Question) { q.Messages = slices.Delete(q.Messages, 1, 2) },
		"two calls with the id":                  func(q *chat.Question) { q.Messages[1].Calls[1].ID = "call_1" },
		`must be "assistant"`:                    func(q *chat.Question) { q.Messages[1].Role = "user" },
		`must be "tool"`:                         func(q *chat.Question) { q.Messages[2].Role = "user" },
		"has no name":                            func(q *chat.Question) { q.Messages[1].Calls[0].Name = "" },
		"not a JSON object":                      func(q *chat.Question) { q.Messages[1].Calls[0].Arguments = json.RawMessage(`"{}"`) },
		"not valid UTF-8":                        func(q *chat.Question) { q.Messages[2].Content = "\xff" },
		"variable messages comes from":           func(q *chat.Question) { q.Variables = map[string]any{"messages": 1} },
	} {
		for _, name := range []string{"hermes", "no_tools"} {
			q := agent("")
			spoil(&q)
			_, err := assistant(t, name).LayOut(t.Context(), q)
			assert.ErrorContains(t, err, want)
			assert.ErrorAs(t, err, new(chat.Invalid))
		}
	}
}
