package search

import (
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/native"
)

const (
	// MostBeams leaves room in a step for other requests.
	MostBeams = 32
	// hopeless is the score that transformers gives to a place with no text in it. A text that is no better is dropped.
	hopeless = -1e9
)

// A Guide follows one text of a beam search. [Rules] are one that serves every text.
type Guide interface {
	// Steer changes the log-probabilities of the token that follows the text.
	Steer(logProbs []float32, text []int) error
	// After returns the guide of the text with a token that Steer has just allowed, and whether the text ends there.
	// It may be asked about several tokens.
	After(token int) (next Guide, ends bool, err error)
}

// Beams is the policy of a beam search, which chooses as transformers' does. It is not safe to share.
type Beams struct {
	width int
	rules *Rules

	running []beam    // the best first; none at the end
	scores  []float32 // of the best finished texts, up to width of them, the best first
	winner  beam      // the best of those
	settled int       // how many tokens all that can still win have in common

	// These keep their memory from step to step.
	spare      []beam
	likeliest  []int
	candidates []candidate
	moves      []scheduler.Move
}

type beam struct {
	text  []int // starts with the prompt
	sum   float32
	guide Guide
}

// A candidate is a running text with one more token.
type candidate struct {
	from, token int
	sum         float32
}

// NewBeams returns a search that keeps so many texts, from the rules' prompt to their longest. The guide is the prompt's.
func NewBeams(width int, rules *Rules, guide Guide) *Beams {
	running := append(make([]beam, 0, width), beam{text: slices.Clone(rules.Prompt), guide: guide})
	return &Beams{width: width, rules: rules, running: running, spare: make([]beam, 0, width), settled: len(rules.Prompt)}
}

// Next is a [scheduler.Policy]. Its moves are valid until it is called again.
func (b *Beams) Next(outcomes []scheduler.Outcome) ([]scheduler.Move, error) {
	if err := b.findCandidates(outcomes); err != nil {
		return nil, err
	}
	if err := b.advance(); err != nil {
		return nil, err
	}
	if len(b.running) > 0 && b.mayImprove() {
		b.settle()
		return b.moves, nil
	}
	if len(b.scores) == 0 {
		return nil, errors.WithStack(ErrNoToken)
	}
	b.running, b.settled = nil, len(b.winner.text)
	return nil, nil
}

// Settled returns the tokens that the result is sure to start with, and the guide of a text that starts with them.
// Once Next has given no moves, that text is the result. The tokens are valid until Next.
func (b *Beams) Settled() (text []int, guide Guide) {
	if len(b.running) == 0 {
		return b.winner.text, b.winner.guide
	}
	return b.running[0].text[:b.settled], b.running[0].guide
}

// Score returns the sum of the result's log-probabilities, as its guides left them.
func (b *Beams) Score() float32 { return b.winner.sum }

// findCandidates finds enough that the search keeps its width, even if each text takes each end token.
func (b *Beams) findCandidates(outcomes []scheduler.Outcome) error {
	wanted := b.width * max(2, 1+len(b.rules.EndTokens))
	b.candidates = b.candidates[:0]
	for from, o := range outcomes {
		logProbs := o.Logits[0]
		if err := b.steer(logProbs, from); err != nil {
			return err
		}
		b.likeliest = native.Largest(b.likeliest[:0], logProbs, wanted)
		for _, token := range b.likeliest {
			sum := b.running[from].sum + logProbs[token]
			if sum <= hopeless {
				break
			} else if !isFinite(logProbs[token]) {
				return notFinite(logProbs[token])
			}
			b.candidates = insert(b.candidates, wanted, candidate{from, token, sum}, func(c candidate) float32 { return c.sum })
		}
	}
	return nil
}

// steer turns the logits after a running text into what each token adds to its sum.
func (b *Beams) steer(logits []float32, place int) error {
	if penalty := b.rules.PromptPenalty; place > 0 { // transformers applies this one to the best text alone.
		b.rules.PromptPenalty = 0
		defer func() { b.rules.PromptPenalty = penalty }()
	}
	LogSoftmax(logits)
	err := b.running[place].guide.Steer(logits, b.running[place].text)
	if b.rules.Renormalize && len(native.Largest(b.likeliest[:0], logits, 1)) > 0 {
		LogSoftmax(logits)
	}
	return err
}

// insert adds an item to a list that has the best first, after its equals, and keeps at most so many.
func insert[T any](list []T, most int, item T, score func(T) float32) []T {
	place := len(list)
	for place > 0 && score(list[place-1]) < score(item) {
		place--
	}
	if place == most {
		return list
	}
	return slices.Insert(list[:min(len(list), most-1)], place, item)
}

// advance lets the best candidates run on. One that ends counts only if it is among the first width.
func (b *Beams) advance() error {
	next, isLast := b.spare[:0], len(b.running[0].text)+1 == b.rules.Longest
	b.moves = b.moves[:0]
	for rank, c := range b.candidates {
		if len(next) == b.width || isLast && rank == b.width {
			break
		}
		text := b.running[c.from].text
		guide, ends, err := b.running[c.from].guide.After(c.token)
		switch {
		case err != nil:
			return err
		case !ends && !isLast:
			next = next[:len(next)+1]
			added := &next[len(next)-1]
			added.set(text, c, guide)
			b.moves = append(b.moves, scheduler.Move{From: c.from, Tokens: added.text[len(text):]})
		case rank < b.width:
			b.finish(text, c, guide)
		}
	}
	b.running, b.spare = next, b.running
	return nil
}

func (b *beam) set(text []int, c candidate, guide Guide) {
	*b = beam{append(append(b.text[:0], text...), c.token), c.sum, guide}
}

func (b *Beams) finish(text []int, c candidate, guide Guide) {
	score := b.score(c.sum, len(text)+1)
	if len(b.scores) == 0 || score > b.scores[0] {
		b.winner.set(text, c, guide)
	}
	b.scores = insert(b.scores, b.width, score, func(score float32) float32 { return score })
}

// score is what texts of different lengths are compared by.
func (b *Beams) score(sum float32, length int) float32 {
	return sum / float32(math.Pow(float64(length-len(b.rules.Prompt)), b.rules.LengthPenalty))
}

// mayImprove reports whether the best running text is thought to have a chance among the finished ones.
func (b *Beams) mayImprove() bool {
	best, stopping := b.running[0], b.rules.EarlyStopping
	length := len(best.text)
	switch {
	case len(b.scores) < b.width:
		return true
	case stopping == checkpoint.AtOnce:
		return false
	case stopping == checkpoint.WhenImpossible && b.rules.LengthPenalty > 0:
		length = b.rules.Longest
	}
	return b.score(best.sum, length) > b.scores[b.width-1]
}

// settle looks at each running text, and at the one finished text that can still win.
func (b *Beams) settle() {
	for first := b.running[0].text; b.settled < len(first); b.settled++ {
		differs := func(other beam) bool { return other.text[b.settled] != first[b.settled] }
		if slices.ContainsFunc(b.running, differs) || len(b.scores) > 0 && differs(b.winner) {
			return
		}
	}
}
