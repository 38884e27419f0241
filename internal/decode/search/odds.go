package search

// Odds learn how often one sort of guess comes true in one answer.
type Odds struct{ right, made float64 }

// Chance returns what the guesses so far suggest. While they are few, it is near what was expected.
func (o *Odds) Chance(expected float64) float64 {
	const trust = 4 // in the expectation, as a number of guesses
	return (o.right + trust*expected) / (o.made + trust)
}

// Add counts a guess. The last hundred or so matter most.
func (o *Odds) Add(right bool) {
	o.Fade(0.99)
	o.made++
	if right {
		o.right++
	}
}

// Fade leaves the guesses so far a share of their weight.
func (o *Odds) Fade(share float64) { o.right, o.made = o.right*share, o.made*share }
