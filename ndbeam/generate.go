package ndbeam

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/model"
)

// generateBatchSize is several steps' worth, since the steps empty while a batch's last answers end.
const generateBatchSize = 256

// Generate is like [Embed], with a [generate.Generator]. It translates, summarises or answers each text, with the settings of
// a request. The request's Prompt, such as T5's "summarize: ", goes before each text. The two are then a user's message, which
// follows the request's Messages. A decoder with no chat template continues them instead.
//
// The request may not have Tokens, Continue, Tools or log-probabilities. An answer that is cut short is a failure only with Schema or Choices.
func Generate(s beam.Scope, config Config, request generate.Request, texts beam.PCollection) (results, failures beam.PCollection) {
	return transformTexts(s, newGenerateFn(config, request), texts)
}

func newGenerateFn(config Config, r generate.Request) *textFn {
	if len(r.Tokens)+len(r.Tools)+r.TopLogProbs > 0 || r.Continue || r.LogProbs {
		panic(errors.New("ndbeam: Generate takes texts to texts, so its request cannot have Tokens, Continue, Tools, LogProbs or TopLogProbs"))
	}
	written, err := json.Marshal(r)
	if err != nil {
		panic(errors.Wrap(err, "ndbeam: Generate cannot send its request to the workers"))
	}
	config.BatchSize = cmp.Or(config.BatchSize, generateBatchSize)
	fn := newTextFn("Generate", config)
	fn.Request = string(written)
	return fn
}

// answerer makes one request of each text.
type answerer struct {
	*generate.Generator
	request generate.Request
	raw     bool // There is no chat template.
}

func loadGenerator(ctx context.Context, path string, precision model.Precision, request string) (*textPipeline, error) {
	a, decoder := &answerer{}, json.NewDecoder(strings.NewReader(request))
	decoder.UseNumber() // for TemplateArgs
	if err := decoder.Decode(&a.request); err != nil {
		return nil, errors.WithStack(err)
	} else if string(a.request.Schema) == "null" {
		a.request.Schema = nil
	}
	dir, err := findCheckpoint(ctx, path)
	if err != nil {
		return nil, err
	}
	if a.Generator, err = generate.Load(dir, generate.WithPrecision(precision)); err != nil {
		return nil, err
	}
	if err := a.try(ctx); err != nil {
		_ = a.Close()
		return nil, err
	}
	return &textPipeline{a, a.take}, nil
}

// try finds how the model takes a text, and any fault of the request that would fail them all.
func (a *answerer) try(ctx context.Context) error {
	trial := func() error {
		r := a.requestFor("A")
		if r.MaxTokens >= 0 {
			r.MaxTokens = 1
		}
		_, err := a.Generate(ctx, r)
		return err
	}
	err := trial()
	if errors.Is(err, generate.ErrNoChatTemplate) && len(a.request.Messages) == 0 {
		a.raw = true
		return trial()
	}
	return err
}

func (a *answerer) requestFor(text string) generate.Request {
	r := a.request
	r.Prompt += text
	if !a.raw {
		r.Prompt, r.Messages = "", append(slices.Clip(r.Messages), generate.Message{Role: "user", Content: r.Prompt})
	}
	return r
}

// take answers all the texts at once, so that none is answered again for another's fault.
func (a *answerer) take(ctx context.Context, texts []Text) textBatch {
	answers, errs := make([]generate.Result, len(texts)), make([]error, len(texts))
	var calls sync.WaitGroup
	for i, text := range texts {
		calls.Go(func() { answers[i], errs[i] = a.Generate(ctx, a.requestFor(text.Text)) })
	}
	calls.Wait()
	results := make([]TextResult, len(texts))
	for i, answer := range answers {
		results[i].Text, errs[i] = strings.ToValidUTF8(answer.Text, "\uFFFD"), a.judge(ctx, answer, errs[i])
	}
	return func(begin, end int) ([]TextResult, error) { return results[begin:end], cmp.Or(errs[begin:end]...) }
}

// judge returns why an answer cannot be used. It counts one that was cut, which only the bundle's own goroutine may do.
func (a *answerer) judge(ctx context.Context, answer generate.Result, err error) error {
	switch {
	case err != nil && !errors.Is(err, generate.ErrInvalidRequest):
		return rows.Fatal(err)
	case answer.Reason == generate.ReasonLength && (a.request.Schema != nil || a.request.Choices != nil):
		return errors.Errorf("the answer was cut short after %d tokens, so it does not fit; raise MaxTokens", len(answer.Tokens))
	case answer.Reason == generate.ReasonLength:
		truncatedCount.Inc(ctx, 1)
	}
	return err
}
