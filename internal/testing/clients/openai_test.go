//go:build clients

package clients

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/served"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/serve"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// direct is what the tiny models give with no server.
type direct struct {
	Chat, Completion, Transcript string
	Vector                       []float32
	Sound                        []byte
}

func tinyServer(t *testing.T) (*serve.Server, direct) {
	m, ctx, sound := served.Open(t), t.Context(), reference.WAV(reference.Babble(8000))
	return must(serve.New(m.Options(serve.WithAPIKeys("key"))...)), direct{
		Chat:       must(m.Chat.Generate(ctx, generate.Request{Messages: []generate.Message{{Role: "user", Content: "Hello"}}, MaxTokens: 12})).Text,
		Completion: must(m.Chat.Generate(ctx, generate.Request{Prompt: "Once", MaxTokens: 16})).Text,
		Transcript: must(m.Speech.TranscribeReader(ctx, bytes.NewReader(sound))).Text,
		Vector:     must(m.Embed.Embed(ctx, []string{"The cat"}))[0], Sound: sound,
	}
}

var unitSchema = map[string]any{
	"type": "object", "properties": map[string]any{"unit": map[string]any{"enum": []string{"km", "mi"}}}, "required": []string{"unit"}, "additionalProperties": false,
}

const aUnit = `^\{\s*"unit":\s*"(km|mi)"\s*\}$`

func TestOpenAIsGoClient(t *testing.T) {
	server, want := tinyServer(t)
	listener := httptest.NewServer(server)
	defer listener.Close()
	for name, client := range map[string]*http.Client{"in the process": server.Client(), "on loopback": listener.Client()} {
		t.Run(name, func(t *testing.T) {
			c := openai.NewClient(option.WithHTTPClient(client), option.WithBaseURL(listener.URL+"/v1"), option.WithAPIKey("key"), option.WithMaxRetries(0))
			chat(t, c, want)
			respond(t, c, want)
			otherRoutes(t, c, want)
		})
	}
}

func chat(t *testing.T, c openai.Client, want direct) {
	params := openai.ChatCompletionNewParams{
		Model: "chat", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hello")}, Temperature: openai.Float(0), MaxCompletionTokens: openai.Int(12),
		Logprobs: openai.Bool(true), StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	}
	bothWays := func() []openai.ChatCompletion {
		var gathered openai.ChatCompletionAccumulator
		stream := c.Chat.Completions.NewStreaming(t.Context(), params)
		for stream.Next() {
			require.True(t, gathered.AddChunk(stream.Current()))
		}
		require.NoError(t, stream.Err())
		return []openai.ChatCompletion{gathered.ChatCompletion, *must(c.Chat.Completions.New(t.Context(), params))}
	}
	for _, got := range bothWays() {
		assert.Equal(t, want.Chat, got.Choices[0].Message.Content)
		assert.Len(t, got.Choices[0].Logprobs.Content, 12)
		assert.EqualValues(t, 12, got.Usage.CompletionTokens)
	}

	params.Tools = []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "find", Parameters: unitSchema})}
	params.ToolChoice = openai.ToolChoiceOptionFunctionToolChoice(openai.ChatCompletionNamedToolChoiceFunctionParam{Name: "find"})
	params.MaxCompletionTokens = openai.Int(200)
	for _, got := range bothWays() {
		message := got.Choices[0].Message
		require.Len(t, message.ToolCalls, 1)
		assert.Regexp(t, aUnit, message.ToolCalls[0].Function.Arguments)
		next := params
		next.Messages = append(params.Messages[:1:1], message.ToParam(), openai.ToolMessage("5", message.ToolCalls[0].ID))
		assert.Greater(t, must(c.Chat.Completions.New(t.Context(), next)).Usage.PromptTokens, got.Usage.PromptTokens)
	}

	params.Modalities = []string{"audio"}
	_, err := c.Chat.Completions.New(t.Context(), params)
	var refusal *openai.Error
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, []any{400, "modalities", "unsupported_parameter"}, []any{refusal.StatusCode, refusal.Param, refusal.Code})
}

func respond(t *testing.T, c openai.Client, want direct) {
	question := responses.ResponseInputItemParamOfMessage("Hello", responses.EasyInputMessageRoleUser)
	params := responses.ResponseNewParams{Model: "chat", Temperature: openai.Float(0), MaxOutputTokens: openai.Int(12)}
	params.Input.OfInputItemList = responses.ResponseInputParam{question}
	assert.Equal(t, want.Chat, must(c.Responses.New(t.Context(), params)).OutputText())
	var text string
	var last responses.ResponseStreamEventUnion
	stream := c.Responses.NewStreaming(t.Context(), params)
	for stream.Next() {
		last = stream.Current()
		if delta, ok := last.AsAny().(responses.ResponseTextDeltaEvent); ok {
			text += delta.Delta
		}
	}
	require.NoError(t, stream.Err())
	assert.Equal(t, want.Chat, text)
	assert.Equal(t, want.Chat, last.Response.OutputText())

	params.Tools, params.MaxOutputTokens = []responses.ToolUnionParam{responses.ToolParamOfFunction("find", unitSchema, true)}, openai.Int(200)
	params.ToolChoice.OfFunctionTool = &responses.ToolChoiceFunctionParam{Name: "find"}
	first := must(c.Responses.New(t.Context(), params))
	call := first.Output[0].AsFunctionCall()
	assert.Regexp(t, aUnit, call.Arguments)
	result := &responses.ResponseInputItemFunctionCallOutputParam{CallID: openai.String(call.CallID)}
	result.Output.OfString = openai.String("5")
	earlier := &responses.ResponseOutputMessageParam{Status: "completed", Content: []responses.ResponseOutputMessageContentUnionParam{{OfOutputText: &responses.ResponseOutputTextParam{Text: "Wait."}}}}
	params.Input.OfInputItemList = responses.ResponseInputParam{question, {OfOutputMessage: earlier}, {OfFunctionCall: new(call.ToParam())}, {OfFunctionCallOutput: result}}
	assert.Greater(t, must(c.Responses.New(t.Context(), params)).Usage.InputTokens, first.Usage.InputTokens)
}

func otherRoutes(t *testing.T, c openai.Client, want direct) {
	ctx := t.Context()
	completion := openai.CompletionNewParams{Model: "chat", Temperature: openai.Float(0), Prompt: openai.CompletionNewParamsPromptUnion{OfString: openai.String("Once")}}
	assert.Equal(t, want.Completion, must(c.Completions.New(ctx, completion)).Choices[0].Text)
	vectors := must(c.Embeddings.New(ctx, openai.EmbeddingNewParams{Model: "embed", Input: openai.EmbeddingNewParamsInputUnion{OfArrayOfStrings: []string{"The cat"}}}))
	assert.InDeltaSlice(t, want.Vector, vectors.Data[0].Embedding, 1e-7)
	heard := must(c.Audio.Transcriptions.New(ctx, openai.AudioTranscriptionNewParams{
		Model: "speech", File: bytes.NewReader(want.Sound), Temperature: openai.Float(0), ResponseFormat: "verbose_json", TimestampGranularities: []string{"segment"},
	}))
	assert.Equal(t, want.Transcript, heard.Text)
	assert.NotEmpty(t, heard.Segments)
	assert.Len(t, must(c.Models.List(ctx)).Data, 5)
	assert.Equal(t, "embed", must(c.Models.Get(ctx, "embed")).ID)
}

func TestOpenAIsPythonClient(t *testing.T) {
	python := filepath.Join(testenv.Conda(t, "openai", "python=3.13", "openai=2.29.0"), "bin", "python")
	server, want := tinyServer(t)
	listener := httptest.NewServer(server)
	defer listener.Close()
	cmd := exec.CommandContext(t.Context(), python, filepath.Join("testdata", "client.py"), listener.URL+"/v1")
	cmd.Stdin, cmd.Env = bytes.NewReader(must(json.Marshal(want))), append(os.Environ(), "no_proxy=*", "PYTHONOPTIMIZE=", "PYTHONWARNINGS=ignore:Pydantic serializer")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Equal(t, "chat\nrespond\nother_routes\nrefusals\n", string(out))
}
