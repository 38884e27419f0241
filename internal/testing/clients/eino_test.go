//go:build clients

package clients

import (
	"context"
	"net/http"
	"testing"

	embedding "github.com/cloudwego/eino-ext/components/embedding/openai"
	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/components/prompt"
	"github.com/cloudwego/eino/components/retriever"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/flow/agent/react"
	"github.com/cloudwego/eino/schema"
)

func einoModel(t *testing.T, client *http.Client) *openai.ChatModel {
	return must(openai.NewChatModel(t.Context(), &openai.ChatModelConfig{HTTPClient: client, BaseURL: baseURL, Model: "chat", Temperature: new(float32(0))}))
}

// einoAgent streams.
func einoAgent(t *testing.T, client *http.Client, countStock func(string) string) string {
	type arguments struct {
		Part string `json:"part"`
	}
	stock := must(utils.InferTool(stockTool, stockHelp, func(_ context.Context, a arguments) (string, error) { return countStock(a.Part), nil }))
	agent := must(react.NewAgent(t.Context(), &react.AgentConfig{ToolCallingModel: einoModel(t, client), ToolsConfig: compose.ToolsNodeConfig{Tools: []tool.BaseTool{stock}}}))
	return must(schema.ConcatMessageStream(must(agent.Stream(t.Context(), []*schema.Message{schema.UserMessage(stockQuestion)})))).Content
}

type einoRetriever struct{ *embedding.Embedder }

func (r einoRetriever) Retrieve(ctx context.Context, query string, _ ...retriever.Option) ([]*schema.Document, error) {
	note, err := nearestNote(ctx, query, func(ctx context.Context, texts []string) ([][]float64, error) { return r.EmbedStrings(ctx, texts) })
	return []*schema.Document{{Content: note}}, err
}

func einoChain(t *testing.T, client *http.Client) string {
	embedder := must(embedding.NewEmbedder(t.Context(), &embedding.EmbeddingConfig{HTTPClient: client, BaseURL: baseURL, Model: "embed"}))
	variables := func(_ context.Context, found []*schema.Document) (map[string]any, error) {
		return map[string]any{"note": found[0].Content}, nil
	}
	chain := compose.NewChain[string, *schema.Message]().
		AppendRetriever(einoRetriever{embedder}).
		AppendLambda(compose.InvokableLambda(variables)).
		AppendChatTemplate(prompt.FromMessages(schema.FString, schema.UserMessage("{note}\n\n"+noteQuestion))).
		AppendChatModel(einoModel(t, client))
	return must(must(chain.Compile(t.Context())).Invoke(t.Context(), noteQuestion)).Content
}
