package search

const (
	// longestMatch is how far back two places are compared.
	longestMatch = 32
	// sureMatch is the shortest match that shows where a text is quoting from.
	sureMatch = 3
	// longestEdit is how many tokens of its source a quotation may skip, as where a name was changed.
	longestEdit = 12
)

// The sorts of match, from the least telling.
const (
	disputed = iota // Others that are as long go on otherwise.
	undisputed
	resumed // It is just past what was quoted last.
	sorts
)

// matchLengths are where the grades of a match end, and quoteChances what each is expected to be worth. These are
// rounded from greedy answers of SmolLM2-1.7B, and each answer then learns its own.
var (
	matchLengths = [...]int{1, 2, 3, 5, 9, 15, longestMatch - 1, longestMatch}
	quoteChances = [sorts][len(matchLengths)]float64{
		disputed:   {0.08, 0.15, 0.25, 0.4, 0.5, 0.6, 0.7, 0.8},
		undisputed: {0.18, 0.36, 0.45, 0.6, 0.8, 0.9, 0.95, 0.97},
		resumed:    {0.5, 0.7, 0.8, 0.85, 0.87, 0.92, 0.96, 0.98},
	}
)

// Quoter guesses that a text goes on as it did after the longest earlier match of its end. It serves one answer,
// and its zero value is ready. A copy can follow guesses, and leave the original as it was.
type Quoter struct {
	source int // the place after the token that was quoted last, or 0
	odds   [sorts][len(matchLengths)]Odds
}

// Quote is a guess at a text's next token. Its Chance is 0 if there is none.
type Quote struct {
	Token  int
	Chance float64

	place, length, sort, grade int
}

// Guess reads the whole text, which takes far less than the network's attention does.
func (q *Quoter) Guess(text []int) (best Quote) {
	last := len(text) - 1
	for place := last; place > 0; place-- {
		if text[place-1] != text[last] {
			continue
		}
		length := 1
		for length < min(longestMatch, place) && text[place-1-length] == text[last-length] {
			length++
		}
		switch resumes := q.source > 0 && place >= q.source && place < q.source+longestEdit; {
		case length < best.length:
		case resumes:
			best = Quote{Token: text[place], place: place, length: length, sort: resumed}
		case length > best.length:
			best = Quote{Token: text[place], place: place, length: length, sort: undisputed}
		case best.sort == undisputed && text[place] != best.Token:
			best.sort = disputed
		}
		if best.length == longestMatch && place <= q.source {
			break
		}
	}
	if best.length > 0 {
		for best.length > matchLengths[best.grade] {
			best.grade++
		}
		best.Chance = q.odds[best.sort][best.grade].Chance(quoteChances[best.sort][best.grade])
	}
	return best
}

// Follow goes on with the token that is taken to come where a quote was guessed.
func (q *Quoter) Follow(guess Quote, token int) {
	if guess.length >= sureMatch && token == guess.Token {
		q.source = guess.place + 1
	}
}

// Learn follows the token that did come after a text. It judges what Guess would have said, so odds recover even while nothing is guessed.
func (q *Quoter) Learn(text []int, token int) {
	if guess := q.Guess(text); guess.length > 0 {
		q.odds[guess.sort][guess.grade].Add(token == guess.Token)
		q.Follow(guess, token)
	}
}
