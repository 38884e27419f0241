package search

import "slices"

const (
	// longestMatch is how far back two places are compared.
	longestMatch = 32
	// sureMatch is the shortest match that shows where a text is quoting from.
	sureMatch = 3
	// leastEdited is the shortest match after which another token is taken for an edit, and not for the quotation's end.
	leastEdited = 4
	// longestEdit is how many tokens of its source a quotation may skip, as where a name was changed.
	longestEdit = 12
	// weakChance is how often a weak quote is right in free text.
	weakChance = 0.12
)

// The sorts of match, from the least telling.
const (
	disputed = iota // Others that are as long go on otherwise.
	undisputed
	resumed // It is just past what was quoted last.
	gapped  // It matches all but the text's last token, as in the rows of a table or the fields of a record.
	// These have no length. The first replaces a token of the source as it was replaced before, and the second comes after that.
	replacing
	pastReplaced
	sorts
)

// matchLengths are where the grades of a match end, and quoteChances what each is expected to be worth. These are
// rounded from greedy answers of SmolLM2-1.7B, and each answer then learns its own.
var (
	matchLengths = [...]int{1, 2, 3, 5, 9, 15, longestMatch - 1, longestMatch}
	quoteChances = [sorts][len(matchLengths)]float64{
		disputed:     {0.08, 0.15, 0.25, 0.4, 0.5, 0.6, 0.7, 0.8},
		undisputed:   {0.18, 0.36, 0.45, 0.6, 0.8, 0.9, 0.95, 0.97},
		resumed:      {0.5, 0.7, 0.8, 0.85, 0.87, 0.92, 0.96, 0.98},
		gapped:       {0.08, 0.2, 0.4, 0.4, 0.4, 0.4, 0.4, 0.4},
		replacing:    {0.7},
		pastReplaced: {0.7},
	}
)

// Quoter guesses that a text goes on as it did after the longest earlier match of its end, with the same edits.
// It serves one answer, and its zero value is ready. A copy can follow guesses, and leave the original as it was.
type Quoter struct {
	// Spaced, unless nil, returns the token that spells a space and then this one, or -1. A word that is quoted often loses its space.
	Spaced func(token int) int

	source       int // the place after the token that was quoted last, or 0
	justReplaced bool
	replaced     map[int]int // what the answer last wrote in place of a token that it was quoting
	odds         [sorts][len(matchLengths)]Odds
	weak         Odds // of all weak quotes. Where they keep failing, each sort of them need not learn that by itself.
}

// Quote is a guess at a text's next token. Its Chance is 0 if there is none.
type Quote struct {
	Token  int
	Chance float64

	place               int // that it is taken from; 0 if there is none
	length, sort, grade int
}

// weak reports whether the match may well be by chance.
func (q Quote) weak() bool { return q.length > 0 && q.length < sureMatch && q.sort != resumed }

// Guess returns a token that is allowed. It reads the whole text, which takes far less than the network's attention does.
func (q *Quoter) Guess(text []int, allowed func(token int) bool) Quote {
	best := q.rate(q.match(text, 0, allowed))
	if best.length < sureMatch {
		if other := q.match(text, 1, allowed); other.place > 0 {
			other = q.rate(Quote{Token: other.Token, place: other.place, length: other.length, sort: gapped})
			if other.Chance > best.Chance {
				best = other
			}
		}
	}
	if q.justReplaced && allowed(text[q.source]) {
		if past := q.rate(Quote{Token: text[q.source], place: q.source, sort: pastReplaced}); past.Chance > best.Chance {
			return past
		}
	}
	if token, ok := q.replaced[best.Token]; ok && q.goesOn(best) && allowed(token) {
		return q.rate(Quote{Token: token, place: q.source, sort: replacing})
	}
	return best
}

// goesOn reports whether a quote follows straight on from the last.
func (q *Quoter) goesOn(guess Quote) bool { return guess.place > 0 && guess.place == q.source }

// match compares a text's end, short of a gap of so many tokens, with each earlier place.
func (q *Quoter) match(text []int, gap int, allowed func(token int) bool) (best Quote) {
	last, spaced := len(text)-1-gap, -1
	if last > 0 && q.Spaced != nil {
		spaced = q.Spaced(text[last])
	}
	for end := last - 1; end >= 0; end-- {
		if text[end] != text[last] && text[end] != spaced {
			continue
		}
		place, length := end+1+gap, 1
		for length < min(longestMatch, end+1) && text[end-length] == text[last-length] {
			length++
		}
		switch resumes := q.source > 0 && place >= q.source && place < q.source+longestEdit; {
		case length < best.length || !allowed(text[place]):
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
	return best
}

func (q *Quoter) rate(guess Quote) Quote {
	if guess.place > 0 {
		guess.grade, _ = slices.BinarySearch(matchLengths[:], guess.length)
		expected := quoteChances[guess.sort][guess.grade]
		if guess.weak() {
			expected *= min(1, q.weak.Chance(weakChance)/weakChance)
		}
		guess.Chance = q.odds[guess.sort][guess.grade].Chance(expected)
	}
	return guess
}

// Follow goes on with the token that is taken to come where a quote was guessed.
func (q *Quoter) Follow(guess Quote, token int) {
	right := token == guess.Token
	q.justReplaced = right && guess.sort == replacing
	if right && (guess.length >= sureMatch && guess.sort != gapped || q.goesOn(guess)) {
		q.source = guess.place + 1
	}
}

// Learn follows the token that did come after a text. It judges what Guess would have said, so odds recover even while nothing is guessed.
func (q *Quoter) Learn(text []int, token int, allowed func(token int) bool) {
	guess := q.Guess(text, allowed)
	if guess.place > 0 {
		q.odds[guess.sort][guess.grade].Add(token == guess.Token)
	}
	if guess.weak() {
		q.weak.Add(token == guess.Token)
	}
	switch original := text[guess.place]; {
	case token == guess.Token || !q.goesOn(guess):
	case token == original:
		delete(q.replaced, original)
		guess = Quote{Token: token, place: q.source}
	case guess.length >= leastEdited:
		if q.replaced == nil {
			q.replaced = map[int]int{}
		}
		q.replaced[original] = token
	}
	q.Follow(guess, token)
}
