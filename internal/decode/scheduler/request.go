package scheduler

// Request is a text, and the policy that takes it on.
type Request struct {
	// Tokens are at least one. The scheduler appends to them.
	Tokens []int
	// Prompt is how many tokens at the start were given, not generated. The network is told.
	Prompt int
	// Guesses may follow them, as in a [Move].
	Guesses []int
	// Texts is the most that the policy will have at once, if that is more than one, up to [MostTexts]. They have room from the start.
	Texts int
	// ShortText, unless 0, is the length past which the network gives every token of a text another state.
	ShortText int
	// Source is what they all attend to. A request has one if, and only if, the network has an encoder.
	Source *Source
	// CacheKey and Input decide which requests share state. Input identifies all else that decides it, such as the source.
	// With no CacheKey, the request shares nothing.
	CacheKey string
	Input    []byte
	Next     Policy
}

// Policy is given an outcome for each of a request's texts, and returns the texts of its next step. With
// none, the request ends. It runs beside the steps of other requests, so it may be slow. No text may
// outgrow the pool, even with its guesses.
type Policy func(outcomes []Outcome) ([]Move, error)

// Outcome is what a step gave for one text.
type Outcome struct {
	// Guesses are those that the step had room for.
	Guesses []int
	// Logits follow the last certain token, and then each of those guesses. They are lent until the policy returns, and it may write to them.
	Logits [][]float32
	// Prices are those of guessing for the next step.
	Prices Prices
}

// Move continues a text. Several moves from one text fork it, and a text that has no move ends.
type Move struct {
	From    int   // the text's place among the outcomes
	Kept    int   // how many of its outcome's guesses were right; the others are taken back
	Tokens  []int // follow those, and are at least one
	Guesses []int // may follow those. The scheduler only reads them.
	// Drafter, unless nil, may add to those. It is passed over if there is no draft, or no memory or time for it.
	Drafter Drafter
}

// Drafter is lent the draft network's logits for what follows a text's tokens and guesses, as a policy is lent its own. It returns
// those guesses with any that it adds. Once it has added some, it may ask to be called again. Only a request with one text may have one.
type Drafter func(logits []float32, prices Prices) (guesses []int, again bool)

// OneText returns the policy of a single text, in which choose picks each token until it wants no more. A
// guess is kept only if choose picks it, so guessing never changes a token. Unless guess is nil, it
// is asked for the next guesses, and told how many of the last were kept.
func OneText(choose func(logits []float32) (token int, more bool, err error), guess func(kept int) []int) Policy {
	return func(outcomes []Outcome) ([]Move, error) {
		o := outcomes[0]
		for kept := 0; ; kept++ {
			token, more, err := choose(o.Logits[kept])
			if !more || err != nil {
				return nil, err
			}
			if kept < len(o.Guesses) && token == o.Guesses[kept] {
				continue
			}
			move := Move{Kept: kept, Tokens: []int{token}}
			if guess != nil {
				move.Guesses = guess(kept)
			}
			return []Move{move}, nil
		}
	}
}
