//go:build clients

package clients

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/serve"
)

// baseURL names no host that exists, so only Client can answer it.
const baseURL = "http://ndtorch.invalid/v1"

// No model knows these answers: one must come from the tool, and the other from the right note.
const (
	stockQuestion, stockTool, stockHelp = "How many bolts are in stock?", "count_stock", "Gives how many of a part are in stock."
	noteQuestion                        = "What is the code of the garage door?"
)

var notes = []string{"The office closes at 1830 on Fridays.", "The code of the garage door is 7391.", "Lunch is served in room 204."}

// A framework answers the two questions.
type framework struct {
	agent func(t *testing.T, client *http.Client, countStock func(part string) string) string
	chain func(t *testing.T, client *http.Client) string
}

func TestFrameworksRunAnAgentAndARetrievalChain(t *testing.T) {
	g := must(generate.Load(must(hub.Fetch(t.Context(), "HuggingFaceTB/SmolLM2-1.7B-Instruct")), generate.WithPrecision(model.Int8)))
	defer g.Close()
	e := must(pipeline.LoadEmbedder(must(hub.Fetch(t.Context(), "sentence-transformers/all-MiniLM-L6-v2"))))
	defer e.Close()
	client := must(serve.New(serve.WithGenerator("chat", g), serve.WithEmbedder("embed", e), serve.WithLimits(serve.Limits{AnswerTokens: 100}))).Client()
	for name, f := range map[string]framework{"langchaingo": {langchainAgent, langchainChain}, "Eino": {einoAgent, einoChain}} {
		t.Run(name, func(t *testing.T) {
			var asked []string
			answer := f.agent(t, client, func(part string) string {
				asked = append(asked, part)
				return "412 bolts are in stock."
			})
			assert.Contains(t, answer, "412")
			assert.Regexp(t, `^bolts?$`, strings.Join(asked, " and "))
			assert.Contains(t, f.chain(t, client), "7391")
		})
	}
}

// nearestNote stands in for a store of vectors.
func nearestNote[F float32 | float64](ctx context.Context, query string, embed func(context.Context, []string) ([][]F, error)) (string, error) {
	vectors, err := embed(ctx, append(slices.Clone(notes), query))
	if err != nil {
		return "", err
	}
	cosines := make([]F, len(notes))
	for i := range notes {
		for j, x := range vectors[len(notes)] {
			cosines[i] += x * vectors[i][j]
		}
	}
	return notes[slices.Index(cosines, slices.Max(cosines))], nil
}
