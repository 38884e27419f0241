package generate_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
)

func asking(text string) generate.Request {
	return generate.Request{Messages: []generate.Message{{Role: "user", Content: text}}}
}

// roomy is a checkpoint of random weights whose context holds a description of tools, though each byte is a token.
func roomy(t *testing.T) *generate.Generator {
	return open(t, changed(t, fixture("llama"), "config.json", map[string]any{"max_position_embeddings": 4000}))
}

type verdict struct {
	Fair  bool    `json:"fair" jsonschema:"whether it is just"`
	Marks [2]int8 `json:"marks"`
}

func TestIntoHoldsToTheTypesSchemaAndShowsItsTags(t *testing.T) {
	g := open(t, fixture("llama"))
	const mark = `{"type":"integer","minimum":-128,"maximum":127}`
	const schema = `{"type":"object","properties":{"fair":{"type":"boolean"},"marks":{"type":"array","items":` + mark +
		`,"minItems":2,"maxItems":2}},"required":["fair","marks"],"additionalProperties":false}`
	seen := map[verdict]bool{}
	for seed := range int64(5) {
		r, spelled := asking("Judge."), asking("Answer in JSON, in which these fields mean:\nfair: whether it is just\n\nJudge.")
		r.Temperature, r.Seed = 1, seed+1
		spelled.Temperature, spelled.Seed, spelled.Schema = 1, seed+1, json.RawMessage(schema)
		var want verdict
		require.NoError(t, json.Unmarshal([]byte(must(g.Generate(t.Context(), spelled)).Text), &want))
		assert.Equal(t, want, must(generate.Into[verdict](t.Context(), g, r)))
		assert.Equal(t, "Judge.", r.Messages[0].Content)
		seen[want] = true
	}
	assert.Len(t, seen, 5)
}

func TestIntoTakesAnyPromptAndAnyType(t *testing.T) {
	g := open(t, fixture("llama"))
	assert.NotNil(t, must(generate.Into[*verdict](t.Context(), g, generate.Request{Prompt: "a"})))

	started := asking("Count.")
	started.Messages, started.Continue = append(started.Messages, generate.Message{Role: "assistant", Content: "[107,"}), true
	assert.Equal(t, uint8(107), must(generate.Into[[2]uint8](t.Context(), g, started))[0])
}

func TestIntoNeverGivesAPartOfAValue(t *testing.T) {
	g, r := open(t, fixture("llama")), asking("a")
	r.MaxTokens = 15
	got, err := generate.Into[verdict](t.Context(), g, r)
	assert.ErrorIs(t, err, generate.ErrCutShort)
	assert.Zero(t, got)

	_, err = generate.Into[chan int](t.Context(), g, r)
	assert.ErrorIs(t, err, generate.ErrInvalidRequest)
	for _, other := range []generate.Request{{Schema: json.RawMessage("{}")}, {Choices: []string{"1"}}, {Tools: []generate.Tool{{Name: "f"}}}} {
		other.Messages = r.Messages
		_, err = generate.Into[int](t.Context(), g, other)
		assert.ErrorIs(t, err, generate.ErrInvalidRequest)
	}
	_, err = generate.Into[int](t.Context(), nil, r)
	assert.ErrorContains(t, err, "get one from Load")
}

func TestAnyChatModelMakesARequiredCallAndReadsItsResult(t *testing.T) {
	g, r := roomy(t), asking("Lights?")
	r.Tools = []generate.Tool{{Name: "wait"}, {Name: "switch", Parameters: json.RawMessage(
		`{"properties": {"on": {"type": "boolean"}}, "required": ["on"], "additionalProperties": false}`)}}
	r.ToolChoice, r.CacheKey = "switch", "a"
	var ids []string
	for range 2 {
		result := must(g.Generate(t.Context(), r))
		require.Len(t, result.ToolCalls, 1)
		call := result.ToolCalls[0]
		assert.Equal(t, "switch", call.Name)
		assert.Regexp(t, `^\{\s*"on": ?(true|false)\s*\}$`, string(call.Arguments))
		assert.Equal(t, generate.ReasonEnd, result.Reason)
		assert.Equal(t, result.PromptTokens, must(g.CountTokens(r)))

		var streamed []generate.ToolCall
		for chunk, err := range g.Stream(t.Context(), r) {
			require.NoError(t, err)
			assert.Empty(t, chunk.Text)
			streamed = append(streamed, chunk.ToolCalls...)
		}
		assert.Equal(t, result.ToolCalls, streamed)

		cut := r
		cut.MaxTokens = len(result.Tokens) - 3
		short := must(g.Generate(t.Context(), cut))
		assert.Equal(t, generate.ReasonLength, short.Reason)
		assert.Empty(t, short.ToolCalls)
		assert.Empty(t, short.Text)

		ids = append(ids, call.ID)
		r.Messages = append(r.Messages, generate.Message{Role: "assistant", ToolCalls: result.ToolCalls},
			generate.Message{Role: "tool", ToolCallID: call.ID, Content: "Done."})
	}
	assert.NotEqual(t, ids[0], ids[1])
}

func TestAContinuedAnswerGoesOnAsItWouldHave(t *testing.T) {
	g, r := open(t, fixture("llama")), asking("a")
	r.MaxTokens, r.Continue = 8, true
	r.Messages = append(r.Messages, generate.Message{Role: "assistant", Content: "It is"})
	want := must(g.Generate(t.Context(), generate.Request{Prompt: "<|start|>user: a<|end|><|start|>assistant: It is", MaxTokens: 8}))
	assert.Equal(t, want, must(g.Generate(t.Context(), r)))
}

func TestCountTokensCountsPastTheContext(t *testing.T) {
	g := open(t, fixture("llama"))
	assert.Equal(t, 100_000, must(g.CountTokens(asking(strings.Repeat("a", 100_001))))-must(g.CountTokens(asking("a"))))
	assert.Equal(t, 1000, must(g.CountTokens(generate.Request{Tokens: slices.Repeat([]int{1}, 1000)})))
	_, err := g.CountTokens(generate.Request{})
	assert.ErrorIs(t, err, generate.ErrInvalidRequest)
	assert.Zero(t, g.Stats().Steps)
}

func ExampleInto() {
	g, err := generate.Load("testdata/checkpoints/llama") // A real one comes from hub.Fetch.
	if err != nil {
		log.Fatal(err)
	}
	defer g.Close()

	type Review struct {
		Positive bool `json:"positive" jsonschema:"whether the writer liked it"`
	}
	request := generate.Request{Messages: []generate.Message{{Role: "user", Content: "A fine film."}}}
	review, err := generate.Into[Review](context.Background(), g, request)
	fmt.Printf("%T %v\n", review.Positive, err)
	// Output: bool <nil>
}
