package serve

import (
	"context"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/serve/internal/wire"
)

func embed(ctx context.Context, x *exchange, s *settings, body []byte) (any, error) {
	asked, err := wire.ParseEmbedding(body, s.limits.ofRequest())
	if err != nil {
		return nil, err
	}
	e, err := choose[*pipeline.Embedder](x, s, asked.Model)
	if err != nil {
		return nil, err
	} else if asked.Dimensions > e.Dimensions() {
		return nil, wire.Invalid("dimensions", "is %d, and the model's vectors have %d; ask for no more", asked.Dimensions, e.Dimensions())
	}
	account := network.Account{Truncate: &asked.Truncate}
	vectors, err := vectorsOf(account.In(ctx), e, asked)
	if err != nil {
		return nil, blameLength(err, "input")
	}
	return asked.Answer(x.model, vectors, x.charge(&account)), nil
}

func vectorsOf(ctx context.Context, e *pipeline.Embedder, asked *wire.Embedding) ([][]float32, error) {
	switch {
	case asked.Tokens != nil:
		return e.EmbedTokens(ctx, asked.Tokens)
	case asked.Role == "query":
		return e.EmbedQueries(ctx, asked.Texts)
	case asked.Role == "document":
		return e.EmbedDocuments(ctx, asked.Texts)
	}
	return e.Embed(ctx, asked.Texts)
}

func rerank(ctx context.Context, x *exchange, s *settings, body []byte) (any, error) {
	asked, err := wire.ParseReranking(body, s.limits.ofRequest())
	if err != nil {
		return nil, err
	}
	r, err := choose[*pipeline.Reranker](x, s, asked.Model)
	if err != nil {
		return nil, err
	}
	account := network.Account{Truncate: asked.Truncate}
	scores, err := r.Score(account.In(ctx), asked.Query, asked.Documents)
	if err != nil {
		return nil, blameLength(err, "documents")
	}
	return asked.Answer(x.model, scores, x.charge(&account)), nil
}

// charge counts a call's tokens, and returns their number.
func (x *exchange) charge(account *network.Account) int {
	tokens := int(account.Tokens.Load())
	x.server.metrics.countTokens(x.model, wire.Usage{Prompt: tokens})
	return tokens
}

// blameLength adds the remedy to the error of a text that is too long.
func blameLength(err error, param string) error {
	if !errors.Is(err, pipeline.ErrTooLong) {
		return err
	}
	failure := failureOf(context.Background(), err)
	failure.Param, failure.Message = param, failure.Message+`; split it, or give "truncate": true to have it cut`
	return failure
}
