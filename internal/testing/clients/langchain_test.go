//go:build clients

package clients

import (
	"context"
	"net/http"
	"testing"

	"github.com/tmc/langchaingo/agents"
	"github.com/tmc/langchaingo/chains"
	"github.com/tmc/langchaingo/embeddings"
	"github.com/tmc/langchaingo/llms/openai"
	"github.com/tmc/langchaingo/schema"
	"github.com/tmc/langchaingo/tools"
)

func langchainModel(client *http.Client) *openai.LLM {
	return must(openai.New(openai.WithHTTPClient(client), openai.WithBaseURL(baseURL), openai.WithToken("unused"), openai.WithModel("chat"), openai.WithEmbeddingModel("embed")))
}

type langchainTool func(string) string

func (langchainTool) Name() string        { return stockTool }
func (langchainTool) Description() string { return stockHelp + " Its argument is the part's name." }

func (run langchainTool) Call(_ context.Context, part string) (string, error) { return run(part), nil }

func langchainAgent(t *testing.T, client *http.Client, countStock func(string) string) string {
	agent := agents.NewOpenAIFunctionsAgent(langchainModel(client), []tools.Tool{langchainTool(countStock)})
	return must(chains.Run(t.Context(), agents.NewExecutor(agent), stockQuestion))
}

type langchainRetriever struct{ embeddings.Embedder }

func (r langchainRetriever) GetRelevantDocuments(ctx context.Context, query string) ([]schema.Document, error) {
	note, err := nearestNote(ctx, query, r.EmbedDocuments)
	return []schema.Document{{PageContent: note}}, err
}

func langchainChain(t *testing.T, client *http.Client) string {
	llm := langchainModel(client)
	return must(chains.Run(t.Context(), chains.NewRetrievalQAFromLLM(llm, langchainRetriever{must(embeddings.NewEmbedder(llm))}), noteQuestion))
}
