package task

import (
	"context"
	"math/rand/v2"
	"strings"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/rows"
)

func (t *Task) loadGenerator(dir string, opts Options) error {
	// Each row is a call, so that a long answer keeps no other's place empty. They fill a step, and some wait to join it.
	t.MostRows, t.LeastCalls = 1, scheduler.MostTexts*5/4
	if HasEncoder(dir) { // No two texts share a prefix, and keeping them would only fill the cache.
		opts.Request.CacheKey = ""
	}
	g, err := generate.Load(dir, generate.WithPrecision(opts.Precision), generate.WithAdapter(opts.Adapter), generate.WithDraft(opts.Draft))
	t.Closer, t.run = g, func(ctx context.Context, in Rows) ([]sink.Column, error) {
		answers := make([]string, len(in.Numbers))
		var calls errgroup.Group
		for i, number := range in.Numbers {
			calls.Go(func() (err error) {
				answers[i], err = answer(ctx, g, opts, opts.Prefix+in.Texts[0][i], number)
				return err
			})
		}
		return []sink.Column{sink.TextColumn("text", sink.Text, answers)}, calls.Wait()
	}
	return err
}

// HasEncoder reports whether a checkpoint's config says that it is an encoder-decoder. Loading it reports any fault.
func HasEncoder(dir string) bool {
	var config struct {
		EncoderDecoder bool `json:"is_encoder_decoder"`
	}
	if folder, err := checkpoint.Open(nil, dir); err == nil {
		_, _ = folder.ReadJSON(checkpoint.ConfigFile, &config)
	}
	return config.EncoderDecoder
}

// answer gives a row's text to the model as a user's message, or else as a text to continue.
func answer(ctx context.Context, g *generate.Generator, opts Options, text string, row int) (string, error) {
	r := opts.Request
	if r.Seed != 0 { // Rows with one text get different samples, and a shard gets those of the whole job.
		r.Seed = int64(rand.NewPCG(uint64(r.Seed), uint64(row)).Uint64() | 1)
	}
	var result generate.Result
	err := generate.ErrNoChatTemplate
	if !opts.Raw {
		if opts.System != "" {
			r.Messages = []generate.Message{{Role: "system", Content: opts.System}}
		}
		r.Messages = append(r.Messages, generate.Message{Role: "user", Content: text})
		result, err = g.Generate(ctx, r)
	}
	switch {
	case !errors.Is(err, generate.ErrNoChatTemplate):
	case opts.System != "":
		return "", rows.Fatal(errors.New("--system needs a chat template, and the checkpoint has none or --raw leaves it out"))
	case text == "":
		return "", errors.New("the text is empty, so there is nothing to continue")
	default:
		r.Messages, r.Prompt = nil, text
		result, err = g.Generate(ctx, r)
	}
	switch {
	case err != nil && !errors.Is(err, generate.ErrInvalidRequest):
		return "", rows.Fatal(err)
	case result.Reason == generate.ReasonLength && r.Schema != nil:
		return "", CutShort(result)
	case result.Reason == generate.ReasonLength:
		countCut(ctx, row)
	}
	return strings.ToValidUTF8(result.Text, "\uFFFD"), err
}

// CutShort is the error for an answer that ended before it fitted its schema.
func CutShort(result generate.Result) error {
	return errors.Errorf("the answer was cut short after %d tokens, so it does not fit the schema; "+
		"raise --max-tokens, or give the schema a maxLength and maxItems", len(result.Tokens))
}
