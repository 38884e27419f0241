package main

import (
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/generate"
)

// answering fails if an answer is not the first again, whose guesses were timed differently, or if it is less work than the job says.
func answering(j job) (subject, error) {
	q := j.Question
	g, err := generate.Load(j.File, generate.WithPrecision(j.Precision), generate.WithCacheSize(j.CacheBytes), generate.WithDraft(q.Draft))
	var first []int
	return func() ([]float32, error) {
		result, err := g.Generate(context.Background(), generate.Request{Prompt: q.Prompt, Schema: q.Schema, CacheKey: cacheKey, MaxTokens: j.Repeat})
		if err != nil {
			return nil, err
		}
		if first == nil {
			first = result.Tokens
		}
		if len(result.Tokens) != j.Repeat || !slices.Equal(result.Tokens, first) {
			return nil, errors.Errorf("the answer has changed, or has %d tokens instead of %d: %q", len(result.Tokens), j.Repeat, result.Text)
		}
		return numbersOf(result.Text), nil
	}, err
}
