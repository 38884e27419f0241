package generate

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/decode/search"
)

const (
	// leastChance keeps out guesses that gain next to nothing even where they seem to be free.
	leastChance = 0.05
	// draftChance is how often a draft is expected to be right. SmolLM2-135M is so for the 1.7B, on free text.
	draftChance = 0.7
	// draftModesty is by how much a draft is right more often than its own probabilities say.
	draftModesty = 0.08
	// draftPardon is what a draft's record keeps of its weight at each token. So one that has stopped paying is tried again now and then.
	draftPardon = 0.998
	// likelyChance is how often a model is expected to end forced text with the token that spells no more than that.
	likelyChance = 0.75
)

// guesser guesses one answer's next tokens, from its own text and from the draft. It makes a guess
// only if that is likely enough to be kept to raise the step's tokens more than its time.
type guesser struct {
	chooser
	ends       []int
	draftLimit int // the longest text that the draft takes; 0 without one

	quoter  search.Quoter
	likely  search.Odds    // of the tokens that bonds suggest
	draft   search.Odds    // of all its guesses
	byGrade [5]search.Odds // of those of each confidence
	drafted []draftGuess   // for the places to come
	usual   float64        // the rate of the last steps, which a step of the draft must beat

	chain chain
}

type draftGuess struct {
	after int // the length of the text that it follows
	token int
	odds  *search.Odds
}

// A forecast is the tokens that a step is expected to give, and its time. Both are 1 for a step with no guess.
type forecast struct{ tokens, time float64 }

func (f forecast) rate() float64 { return f.tokens / f.time }

// A chain is the guesses for one step.
type chain struct {
	text   []int // ends with them
	start  int
	quoter search.Quoter
	bond   *bond        // of the next place
	quote  search.Quote // the best guess there that is free
	chance float64      // that all are right
	forecast
}

func (g *Generator) newGuesser(c chooser) *guesser {
	q := &guesser{chooser: c, ends: g.generation.EndTokens, usual: 1, chain: chain{forecast: forecast{1, 1}}}
	if g.draft != nil {
		q.draftLimit = g.draft.MaxTokens
	}
	if g.vocabulary.tokenizer != nil {
		q.quoter.Spaced = g.vocabulary.spaced
	}
	return q
}

// spaced returns the token that spells a space and then this one, or -1.
func (v *vocabulary) spaced(token int) int {
	spelling, _ := v.tokenizer.Token(token)
	for _, space := range []string{"Ġ", "▁"} { // as byte-level vocabularies and SentencePiece spell it
		if id, ok := v.tokenizer.ID(space + spelling); ok {
			return id
		}
	}
	return -1
}

// learn is told each token that is chosen after a text.
func (q *guesser) learn(text []int, b *bond, token int) {
	if !b.forces() {
		q.quoter.Learn(text, token, b.allows)
	}
	if likely, ok := b.suggests(); ok {
		q.likely.Add(token == likely)
	}
	q.draft.Fade(draftPardon)
	guesses := q.chain.text
	if len(q.drafted) > 0 && q.drafted[0].after == len(text) {
		right := q.drafted[0].token == token
		q.draft.Add(right)
		q.drafted[0].odds.Add(right)
		q.drafted = q.drafted[1:]
	}
	if len(guesses) <= len(text) || guesses[len(text)] != token { // The others follow a text that is not to be.
		q.drafted = nil
	}
}

// guess returns the guesses after a text, and whether the draft is worth asking for more.
func (q *guesser) guess(text []int, b *bond, prices scheduler.Prices) (guesses []int, wantsDraft bool) {
	const steps, fastest = 10, 2 // The rate of a long quotation says nothing of the text after it.
	q.usual += (min(q.chain.rate(), fastest) - q.usual) / steps
	known := q.chain.start
	q.drafted = nil
	q.chain = chain{text: append(q.chain.text[:known], text[known:]...), start: len(text), quoter: q.quoter, bond: b, chance: 1, forecast: forecast{1, 1}}
	return q.extend(prices)
}

// extend quotes the text for as long as that pays, or until the draft is worth asking.
func (q *guesser) extend(prices scheduler.Prices) (guesses []int, wantsDraft bool) {
	c := &q.chain
	for c.count() < len(prices.Guesses) && len(c.text)+1 < q.rules.Longest {
		c.quote = q.freeGuess()
		wantsDraft = q.draftPays(prices)
		if wantsDraft || !q.add(c.quote.Token, c.quote.Chance, prices) {
			break
		}
	}
	return c.guesses(), wantsDraft
}

// freeGuess returns the likelier of a quotation and the bond's own token.
func (q *guesser) freeGuess() search.Quote {
	c := &q.chain
	if c.bond.forces() {
		return search.Quote{Token: c.bond.token, Chance: 1}
	}
	quote := c.quoter.Guess(c.text, c.bond.allows)
	if token, ok := c.bond.suggests(); ok && q.likely.Chance(likelyChance) > quote.Chance {
		return search.Quote{Token: token, Chance: q.likely.Chance(likelyChance)}
	}
	return quote
}

func (c *chain) count() int { return len(c.text) - c.start }

func (c *chain) guesses() []int { return slices.Clone(c.text[c.start:]) }

// draftPays compares the draft with the quotation, which is free, and with guessing no further.
func (q *guesser) draftPays(prices scheduler.Prices) bool {
	c := &q.chain
	if len(c.text) >= q.draftLimit {
		return false
	}
	rate := max(c.rate(), q.usual)
	quoted, gain := c.chance*c.quote.Chance, c.chance*(1-c.quote.Chance)*q.draft.Chance(draftChance)
	return gain > rate*prices.Draft && quoted+gain > rate*(prices.Draft+prices.Guesses[c.count()])
}

// consult goes on from the draft's logits for the chain's next place.
func (q *guesser) consult(logits []float32, prices scheduler.Prices) (guesses []int, again bool) {
	c := &q.chain
	c.time += prices.Draft
	token, chance := q.readDraft(logits)
	if c.quote.Chance > chance {
		token, chance = c.quote.Token, c.quote.Chance
	}
	if c.count() >= len(prices.Guesses) || !q.add(token, chance, prices) { // Others may have joined, and left less room.
		return c.guesses(), false
	}
	return q.extend(prices)
}

// readDraft chooses from the draft's logits as the writer will from the network's.
func (q *guesser) readDraft(logits []float32) (token int, chance float64) {
	text := q.chain.text
	q.rules.Apply(logits, text)
	_, err := q.restrict(logits, q.chain.bond)
	token, confidence := q.sampler.Guess(logits, q.place(text))
	if err != nil || confidence == 0 { // The writer tells of it, if the answer gets here.
		return 0, 0
	}
	odds := &q.byGrade[min(int(confidence*float64(len(q.byGrade))), len(q.byGrade)-1)]
	q.drafted = append(q.drafted, draftGuess{len(text), token, odds})
	return token, odds.Chance(min(confidence+draftModesty, 0.98))
}

// add reports whether a guess is worth checking. One that ends the answer is not, as nothing would read its logits.
func (q *guesser) add(token int, chance float64, prices scheduler.Prices) bool {
	c := &q.chain
	chance *= c.chance
	price := prices.Guesses[c.count()]
	if chance <= max(c.rate()*price, leastChance) || slices.Contains(q.ends, token) || c.bond.after(token).complete() {
		return false
	}
	c.bond = c.bond.after(token)
	c.quoter.Follow(c.quote, token)
	c.text, c.chance = append(c.text, token), chance
	c.tokens, c.time = c.tokens+chance, c.time+price
	return true
}
