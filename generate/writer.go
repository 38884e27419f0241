package generate

import (
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/decode/search"
)

// writer turns one request's logits into its answer, beside the scheduler's steps.
type writer struct {
	generator *Generator
	chooser
	track
	guesser *guesser
	scored  bool // Tokens get log-probabilities,
	top     int  // beside those of so many others.

	tokens []int     // with those of the prompt
	masked bool      // The last token could not be chosen without its mask.
	raw    []float32 // logits as the network gave them
	stream mailbox

	// The caller may read these, and the reply, once the job is done.
	result Result
	last   Chunk
}

// A track follows a text's tokens, and finds where it ends.
type track struct {
	ending func(token int) Reason
	bond   *bond  // of the next token
	reply  *reply // nil where neither the text nor its stop strings matter
}

// add returns what a token makes certain, and why the text ends there, if it does. It knows no limit on the length.
func (t *track) add(token int) (certain piece, reason Reason, err error) {
	reason = t.ending(token)
	if reason == ReasonStop && !t.bond.heedsStops() {
		reason = ""
	}
	if reason == "" {
		t.bond = t.bond.after(token)
	}
	if reason == "" && t.reply != nil {
		var stopped bool
		if certain, stopped, err = t.reply.add(token); stopped {
			reason = ReasonStop
		}
	}
	if t.bond.complete() {
		reason = ReasonEnd
	}
	return certain, reason, err
}

// chooser is what picks a token from logits, both the network's and its draft's.
type chooser struct {
	rules   *search.Rules
	sampler *search.Sampler
}

// place returns where in the answer the token after a text is.
func (c chooser) place(text []int) int { return len(text) - len(c.rules.Prompt) }

// restrict bans the tokens that a bond does not allow, and reports whether that took its mask.
// A greedy choice needs none if the likeliest token is allowed.
func (c chooser) restrict(logits []float32, b *bond) (masked bool, _ error) {
	if !b.binds() {
		return false, nil
	} else if c.sampler.Greedy() {
		if token, err := c.sampler.Choose(logits, 0); err == nil && b.allows(token) {
			return false, nil
		}
	}
	mask, err := b.mask()
	if err != nil {
		return false, faultf(ErrInvalidRequest, "%v", err)
	}
	mask.Apply(logits)
	return true, nil
}

func (g *Generator) newWriter(ctx context.Context, r Request) (*writer, error) {
	prompt, reply, err := g.begin(ctx, r)
	if err != nil {
		return nil, err
	}
	rules, err := g.rules(r, prompt)
	if err != nil {
		return nil, err
	}
	w := &writer{
		generator: g, chooser: chooser{rules, search.New(r.sampling())},
		track:  track{func(token int) Reason { return g.ending(r, token) }, g.vocabulary.firstBond(reply), reply},
		scored: r.LogProbs || r.TopLogProbs > 0, top: r.TopLogProbs,
		tokens: slices.Clone(prompt.tokens), masked: true, result: Result{PromptTokens: prompt.length()},
	}
	w.guesser = g.newGuesser(w.chooser)
	return w, nil
}

func (w *writer) request(cacheKey string) scheduler.Request {
	request := scheduler.Request{
		Tokens: slices.Clone(w.tokens), Prompt: len(w.tokens), Source: w.generator.source(w.rules.Source),
		Texts: w.rules.Beams, CacheKey: cacheKey, Next: w.next,
	}
	if w.rules.Beams > 1 {
		request.Next = w.newSearcher().next
		return request
	}
	var forced []int
	for b := w.bond; b.forces() && len(w.tokens)+len(forced)+1 < w.rules.Longest; b = b.then {
		forced = append(forced, b.token)
	}
	w.prepareMasks(forced)
	request.Guesses = forced
	return request
}

// next is the policy of a request with one text. It chooses each token as it would with no guesses, and a guess is kept only if it is that token.
func (w *writer) next(outcomes []scheduler.Outcome) ([]scheduler.Move, error) {
	o, start := outcomes[0], len(w.tokens)
	w.generator.guessed.Add(int64(len(o.Guesses)))
	kept := 0
	for {
		token, scores, err := w.choose(o.Logits[kept])
		if err != nil {
			return nil, err
		}
		right := kept < len(o.Guesses) && token == o.Guesses[kept]
		if right {
			kept++
			w.generator.kept.Inc()
		}
		w.guesser.learn(w.tokens, w.bond, token)
		if err := w.write(token, scores); err != nil || w.result.Reason != "" {
			return nil, err
		}
		if !right {
			break
		}
	}
	for w.bond.forces() && !w.scored { // A scored token needs its logits, so it goes in as a guess that cannot fail.
		if err := w.write(w.bond.token, nil); err != nil || w.result.Reason != "" {
			return nil, err
		}
	}
	move := scheduler.Move{Kept: kept, Tokens: slices.Clone(w.tokens[start+kept:])}
	guesses, wantsDraft := w.guesser.guess(w.tokens, w.bond, o.Prices)
	if wantsDraft {
		move.Drafter = w.consult
	}
	move.Guesses = guesses
	w.prepareMasks(guesses)
	return []scheduler.Move{move}, nil
}

// consult is the request's drafter.
func (w *writer) consult(logits []float32, prices scheduler.Prices) (guesses []int, again bool) {
	guesses, again = w.guesser.consult(logits, prices)
	w.prepareMasks(guesses)
	return guesses, again
}

// prepareMasks passes over them while a greedy model keeps to the grammar by itself, since they would take cores from the network.
func (w *writer) prepareMasks(guesses []int) {
	if w.masked {
		w.bond.prepare(len(guesses))
	}
}

// choose returns the next token, and its log-probability if that is wanted.
func (w *writer) choose(logits []float32) (token int, scores []LogProb, err error) {
	if w.scored || w.bond.binds() {
		w.raw = append(w.raw[:0], logits...)
	}
	token, err = w.pick(logits)
	if w.scored && err == nil {
		search.LogSoftmax(w.raw)
		scores = []LogProb{w.generator.vocabulary.logProb(w.raw, token, w.top)}
	}
	return token, scores, err
}

func (w *writer) pick(logits []float32) (token int, err error) {
	if w.bond.forces() {
		return w.bond.token, nil
	}
	w.rules.Apply(logits, w.tokens)
	if w.masked, err = w.restrict(logits, w.bond); err != nil {
		return 0, err
	}
	token, err = w.sampler.Choose(logits, w.place(w.tokens))
	if errors.Is(err, search.ErrNoToken) && w.bond.binds() { // The checkpoint's bans give way to the grammar.
		copy(logits, w.raw)
		if _, err := w.restrict(logits, w.bond); err != nil {
			return 0, err
		}
		return w.sampler.Choose(logits, w.place(w.tokens))
	}
	return token, err
}

// write adds a token to the answer. If that ends it, the result has a reason.
func (w *writer) write(token int, scores []LogProb) error {
	w.tokens, w.result.Tokens = append(w.tokens, token), append(w.result.Tokens, token)
	for _, score := range scores {
		score.Top = slices.Clone(score.Top) // The chunk is its reader's.
		w.result.LogProbs = append(w.result.LogProbs, score)
	}
	certain, reason, err := w.add(token)
	if err != nil {
		return err
	}
	if reason == "" && len(w.tokens) == w.rules.Longest || w.rules.ForcesEnd(len(w.tokens)) && !w.bond.complete() {
		reason = ReasonLength
	}
	c := Chunk{Tokens: []int{token}, LogProbs: scores}
	c.take(certain)
	if reason == "" {
		w.stream.put(c)
		return nil
	}
	c.take(w.reply.flush(reason))
	w.last, w.result.Reason = c, reason
	return nil
}
