package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pkg/errors"
	openai "github.com/sashabaranov/go-openai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const checkpoints = "../../generate/testdata/checkpoints/"

type testServer struct {
	*service
	url    string
	client *openai.Client
}

func serve(t *testing.T) testServer {
	generator, err := generate.Load(checkpoints + "llama")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, generator.Close()) })
	s := &service{generator: generator, name: "tiny", maxTokens: 12, slots: make(chan struct{}, 2)}
	server := httptest.NewServer(s.routes())
	t.Cleanup(server.Close)
	settings := openai.DefaultConfig("")
	settings.BaseURL = server.URL + "/v1"
	return testServer{s, settings.BaseURL, openai.NewClientWithConfig(settings)}
}

// sample is one request, as the client gives it and with the generator's own answer.
func (s testServer) sample(t *testing.T) (openai.ChatCompletionRequest, generate.Result) {
	want, err := s.generator.Generate(t.Context(), generate.Request{
		Messages:  []generate.Message{{Role: "system", Content: "Be brief."}, {Role: "user", Content: "one\ntwo"}},
		MaxTokens: 10, Temperature: 1, TopP: 0.75, Seed: 5,
	})
	require.NoError(t, err)
	require.Equal(t, generate.ReasonLength, want.Reason)
	return openai.ChatCompletionRequest{
		Model: "tiny", MaxCompletionTokens: 10, TopP: 0.75, Seed: new(5), N: 1,
		Messages: []openai.ChatCompletionMessage{
			{Role: "developer", Content: "Be brief."},
			{Role: "user", MultiContent: []openai.ChatMessagePart{{Type: "text", Text: "one"}, {Type: "text", Text: "two"}}},
		},
	}, want
}

func TestAClientGetsTheGeneratorsAnswer(t *testing.T) {
	s := serve(t)
	request, want := s.sample(t)
	got, err := s.client.CreateChatCompletion(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, openai.ChatCompletionMessage{Role: "assistant", Content: want.Text}, got.Choices[0].Message)
	assert.Equal(t, openai.FinishReasonLength, got.Choices[0].FinishReason)
	assert.Equal(t, []int{want.PromptTokens, 10, want.PromptTokens + 10}, []int{got.Usage.PromptTokens, got.Usage.CompletionTokens, got.Usage.TotalTokens})

	request.Stop = []string{string([]rune(want.Text)[4:6])}
	got, err = s.client.CreateChatCompletion(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, strings.Split(want.Text, request.Stop[0])[0], got.Choices[0].Message.Content)
	assert.Equal(t, openai.FinishReasonStop, got.Choices[0].FinishReason)

	models, err := s.client.ListModels(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "tiny", models.Models[0].ID)
}

func TestAClientStreamsTheSameAnswer(t *testing.T) {
	s := serve(t)
	request, want := s.sample(t)
	request.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	events, err := s.client.CreateChatCompletionStream(t.Context(), request)
	require.NoError(t, err)
	defer events.Close()
	var choices []openai.ChatCompletionStreamChoice
	var text string
	var used *openai.Usage
	for {
		event, err := events.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		choices, used = append(choices, event.Choices...), event.Usage
	}
	for _, choice := range choices {
		text += choice.Delta.Content
	}
	assert.Equal(t, want.Text, text)
	assert.Equal(t, "assistant", choices[0].Delta.Role)
	assert.Equal(t, openai.FinishReasonLength, choices[len(choices)-1].FinishReason)
	assert.Equal(t, 10, used.CompletionTokens)
}

func TestAStreamThatIsRefusedHasItsStatus(t *testing.T) {
	s := serve(t)
	request, _ := s.sample(t)
	request.Messages[0].Content = strings.Repeat("1", s.generator.ContextLength())
	_, err := s.client.CreateChatCompletionStream(t.Context(), request)
	var refusal *openai.APIError
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, http.StatusBadRequest, refusal.HTTPStatusCode)
	assert.Equal(t, "context_length_exceeded", refusal.Code)
}

func (s testServer) post(t *testing.T, body string) (int, string) {
	response, err := http.Post(s.url+"/chat/completions", "application/json", strings.NewReader(body))
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func with(fields string) string {
	return `{"messages": [{"role": "user", "content": "a"}], ` + fields + `}`
}

func TestEachRequestGetsItsStatus(t *testing.T) {
	s := serve(t)
	for _, c := range []struct {
		body   string
		status int
		want   string
	}{
		{with(`"temperature": 0, "stop": "never", "tools": null, "presence_penalty": 0.0`), 200, `"completion_tokens":12`},
		{with(`"stream": true`), 200, "}\n\ndata: [DONE]\n\n"},
		{with(`"n": 2`), 400, `does not implement \"n\"`},
		{with(`"tools": [{}]`), 400, `does not implement \"tools\"`},
		{with(`"frequency_penalty": 0.5`), 400, "frequency_penalty"},
		{with(`"max_tokens": 13`), 400, "from 1 to 12"},
		{with(`"max_tokens": 0`), 400, "from 1 to 12"},
		{with(`"top_p": 1.5`), 400, "top-p is 1.5"},
		{with(`"user": "` + "\xff" + `"`), 400, "not UTF-8"},
		{with(`"user": "` + strings.Repeat("a", maxBody) + `"`), 413, "at most 1048576 bytes"},
		{`{"messages": [{"role": "tool", "content": "a"}]}`, 400, "has the role"},
		{`{"messages": [{"role": "user", "content": "a", "name": "b"}]}`, 400, `does not implement \"name\"`},
		{`{"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}`, 400, "must be a string"},
		{`{"messages": [{"role": "user"}]}`, 400, "must be a string"},
		{`{"messages": []}`, 400, "at least one"},
		{`{} {}`, 400, "want a JSON object"},
	} {
		status, text := s.post(t, c.body)
		assert.Equal(t, c.status, status, "%.100s", c.body)
		assert.Contains(t, text, c.want)
	}
}

func TestAPromptIsCachedOnlyForItsOwnKey(t *testing.T) {
	s := serve(t)
	misses := func(key string) bool {
		status, text := s.post(t, with(`"prompt_cache_key": `+key))
		require.Equal(t, http.StatusOK, status)
		return strings.Contains(text, `"cached_tokens":0`)
	}
	for _, key := range []string{`null`, `null`, `"alice"`, `"bob"`} {
		assert.True(t, misses(key), key)
	}
	assert.False(t, misses(`"alice"`))
}

func TestZeroIsASeedAndATopP(t *testing.T) {
	_, r, err := parseRequest([]byte(with(`"seed": 0, "top_p": 0`)), 1)
	require.NoError(t, err)
	assert.NotZero(t, r.Seed)
	assert.InDelta(t, 0, r.TopP, 1e-300)
	assert.NotZero(t, r.TopP)
}

func TestTooManyRequestsGet503(t *testing.T) {
	s := serve(t)
	for range cap(s.slots) {
		s.slots <- struct{}{}
	}
	status, _ := s.post(t, with(`"n": 1`))
	assert.Equal(t, http.StatusServiceUnavailable, status)
	<-s.slots
	status, _ = s.post(t, with(`"n": 1`))
	assert.Equal(t, http.StatusOK, status)
}

func TestAModelThatCannotChatIsNotServed(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	assert.ErrorIs(t, run(ctx, config{model: checkpoints + "gpt2", address: "127.0.0.1:0"}), generate.ErrNoChatTemplate)
}

func FuzzParseRequest(f *testing.F) {
	f.Add(with(`"stop": ["a"], "max_tokens": 3, "seed": 1`))
	f.Add(`{"messages": [{"role": "developer", "content": [{"type": "text", "text": "a"}]}, null], "stop": "a"}`)
	f.Fuzz(func(t *testing.T, body string) {
		if _, r, err := parseRequest([]byte(body), 12); err == nil {
			assert.NotEmpty(t, r.Messages)
			assert.True(t, r.MaxTokens >= 1 && r.MaxTokens <= 12)
		}
	})
}
