package serve

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/serve/internal/wire"
)

// generating returns the work of a route that writes text.
func generating(parse func([]byte, wire.Limits) (*wire.Generation, error)) func(context.Context, *exchange, *settings, []byte) (any, error) {
	return func(ctx context.Context, x *exchange, s *settings, body []byte) (any, error) {
		asked, err := parse(body, s.limits.ofRequest())
		if err != nil {
			return nil, err
		}
		g, err := choose[*generate.Generator](x, s, asked.Model)
		if err != nil {
			return nil, err
		}
		if err := fit(asked, g, x.caller, s.limits); err != nil {
			return nil, err
		}
		send := func(string, any) {}
		if asked.Stream { // Nothing is sent before the first token, so a refusal has its status.
			send = x.out.sendEvent
		}
		w := &writing{exchange: x, reply: asked.NewReply(x.model, send), results: make([]*generate.Result, len(asked.Requests))}
		x.failStream = w.reply.Fail
		return w.run(ctx, g, asked)
	}
}

// fit gives the requests what depends on the server, the caller and the model.
func fit(asked *wire.Generation, g *generate.Generator, caller string, limits Limits) error {
	first := asked.Requests[0]
	args, err := withEffort(first.TemplateArgs, asked, g)
	key := cacheKey(caller, first.CacheKey)
	if key == "" && len(asked.Requests) > 1 { // The choices share their prompt with each other, and with nobody else.
		key = rand.Text()
	}
	for i := range asked.Requests {
		r := &asked.Requests[i]
		r.CacheKey, r.TemplateArgs = key, args
		if limits.AnswerTokens > 0 {
			r.MaxTokens = min(cmp.Or(r.MaxTokens, limits.AnswerTokens), limits.AnswerTokens)
		}
	}
	return err
}

// thinking is the variable by which chat templates turn thoughts on and off.
const thinking = "enable_thinking"

// withEffort returns a template's variables with those that say how much to think.
func withEffort(given map[string]any, asked *wire.Generation, g *generate.Generator) (map[string]any, error) {
	thinks := asked.Effort != "none"
	switch {
	case asked.Effort == "", !thinks && !g.Reasons():
		return given, nil
	case !g.Reasons():
		return nil, wire.Invalid(asked.EffortParam, `is %q, and this model does not reason; leave it out, or give "none"`, asked.Effort)
	case !thinks && !canSkipThought(g):
		return nil, wire.Invalid(asked.EffortParam, `is "none", and this model's chat template cannot turn its thoughts off; leave it out`)
	}
	args := map[string]any{thinking: thinks, "reasoning_effort": asked.Effort}
	maps.Copy(args, given)
	return args, nil
}

// canSkipThought tries whether the template heeds the variable.
func canSkipThought(g *generate.Generator) bool {
	length := func(thinks bool) int {
		n, _ := g.CountTokens(generate.Request{Messages: []generate.Message{{Role: "user", Content: "Hello."}}, TemplateArgs: map[string]any{thinking: thinks}})
		return n
	}
	return length(true) != length(false)
}

// writing gathers the choices of one request.
type writing struct {
	*exchange

	mu      sync.Mutex
	reply   wire.Reply
	results []*generate.Result
	usage   wire.Usage
}

func (w *writing) run(ctx context.Context, g *generate.Generator, asked *wire.Generation) (any, error) {
	group, ctx := errgroup.WithContext(ctx)
	for i, r := range asked.Requests {
		group.Go(func() error { return w.follow(ctx, g, i, r) })
	}
	err := group.Wait()
	for first := 0; err == nil && first < len(w.results); first += asked.Choices {
		cached := w.results[first].CachedTokens
		for _, other := range w.results[first:][:asked.Choices] { // What a choice took from another was still computed for this request.
			cached = min(cached, other.CachedTokens)
		}
		w.usage.Prompt += w.results[first].PromptTokens
		w.usage.Cached += cached
	}
	w.server.metrics.countTokens(w.model, w.usage)
	if err != nil {
		return nil, err
	}
	return w.reply.End(w.usage), nil
}

func (w *writing) follow(ctx context.Context, g *generate.Generator, choice int, r generate.Request) error {
	uncounted := 0 // The tokens up to a thought's last word are all the thought's.
	for c, err := range g.Stream(ctx, r) {
		if err != nil {
			return err
		}
		uncounted += len(c.Tokens)
		thought := 0
		if c.Reasoning != "" {
			thought, uncounted = uncounted, 0
		}
		w.add(choice, c, thought)
	}
	return nil
}

func (w *writing) add(choice int, c generate.Chunk, thoughtTokens int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.usage.Answer == 0 {
		w.server.metrics.firstToken.WithLabelValues(w.model).Observe(time.Since(w.start).Seconds())
	}
	w.usage.Answer += len(c.Tokens)
	w.usage.Reasoning += thoughtTokens
	w.results[choice] = c.Result
	w.reply.Add(choice, c)
}
