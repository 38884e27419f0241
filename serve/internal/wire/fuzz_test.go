package wire

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
)

// isAccepted checks that a refusal is the client's fault, and short whatever the client sent.
func isAccepted(t *testing.T, err error) bool {
	if err == nil {
		return true
	}
	var refusal *Error
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, http.StatusBadRequest, refusal.Status)
	require.Less(t, len(refusal.Message), 2000)
	return false
}

func FuzzBodies(f *testing.F) {
	for _, seed := range []string{
		`{"messages": [{"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{}"}}]}, {"role": "tool", "tool_call_id": "a", "content": [{"type": "text", "text": "b"}]}],
			"tools": [{"type": "function", "function": {"name": "f"}}], "tool_choice": {"type": "function", "function": {"name": "f"}}, "n": 2, "seed": 0, "logit_bias": {"1": 2}, "stream": true}`,
		`{"messages": [{"role": "user", "content": "a"}], "response_format": {"type": "json_schema", "json_schema": {"schema": {}}}, "logprobs": true, "stop": ["a"]}`,
		`{"input": [{"role": "user", "content": "a"}, {"type": "function_call", "call_id": "a", "name": "f"}], "instructions": "b", "text": {"format": {"type": "text"}}, "reasoning": {"effort": "low"}}`,
		`{"prompt": [[1], [2, 3]], "logprobs": 1, "stream": true}`, `{"input": ["a", "b"], "dimensions": 1, "encoding_format": "base64"}`,
		`{"query": "a", "documents": ["b", {"text": "c"}], "top_n": 1, "return_documents": true}`,
	} {
		f.Add([]byte(seed))
	}
	limits := Limits{Inputs: 4, Choices: 4}
	f.Fuzz(func(t *testing.T, body []byte) {
		spell := func(_ string, data any) {
			_, err := json.Marshal(data)
			require.NoError(t, err)
		}
		for _, parse := range []func([]byte, Limits) (*Generation, error){ParseChat, ParseCompletion, ParseResponse} {
			if g, err := parse(body, limits); isAccepted(t, err) {
				require.NotEmpty(t, g.Requests)
				require.LessOrEqual(t, len(g.Requests), limits.Choices)
				reply := g.NewReply("m", spell)
				for i := range g.Requests {
					reply.Add(i, generate.Chunk{Text: "a", Result: &generate.Result{Text: "a"}})
				}
				spell("", reply.End(Usage{}))
			}
		}
		if e, err := ParseEmbedding(body, limits); isAccepted(t, err) {
			require.NotEqual(t, e.Texts == nil, e.Tokens == nil)
			require.LessOrEqual(t, len(e.Texts)+len(e.Tokens), limits.Inputs)
			spell("", e.Answer("m", [][]float32{{0, 1}}, 1))
		}
		if r, err := ParseReranking(body, limits); isAccepted(t, err) {
			require.LessOrEqual(t, len(r.Documents), limits.Inputs)
			spell("", r.Answer("m", make([]float32, len(r.Documents)), 1))
		}
	})
}

func FuzzForms(f *testing.F) {
	part := func(name, value string) string {
		return "--b\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + value + "\r\n"
	}
	f.Add([]byte(part("file", "RIFF")+part("timestamp_granularities[]", "segment")+part("temperature", "0")+"--b--\r\n"), "multipart/form-data; boundary=b")
	f.Fuzz(func(t *testing.T, body []byte, contentType string) {
		if asked, err := ParseTranscription(body, contentType); isAccepted(t, err) {
			require.NotNil(t, asked.Sound)
			require.Less(t, len(asked.Sound), len(body))
		}
	})
}
