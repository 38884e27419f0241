package scheduler

import (
	"math"
	"slices"
	"time"
)

// Prices say what guessing adds to the time of a step, if the other requests guess as much. The unit is the time of that step with no guess.
type Prices struct {
	Guess float64 // of checking one
	Draft float64 // of a step of the draft; infinite if the request can have none
	Room  int     // the most guesses that a text can expect to have checked
}

// prices returns the next step's, if so many requests share the draft's steps.
func (s *Scheduler) prices(drafting int) Prices {
	tokens := 0
	for _, j := range s.running {
		for _, b := range j.branches {
			tokens += max(1, b.left())
		}
	}
	tokens = min(tokens, s.ration.tokens)
	row := s.meter.row.value()
	step := 1 + row*float64(tokens)
	return Prices{
		Guess: row * float64(tokens) / step,
		Draft: s.meter.draft.value() * (1 + row*float64(drafting)) / step * float64(len(s.running)) / float64(drafting),
		Room:  max(0, min(stepLogits, s.ration.tokens)/len(s.running)-1),
	}
}

func (p Prices) of(j *Job) Prices {
	if j.draftless {
		p.Draft = math.Inf(1)
	}
	return p
}

// A timing is how long a step took.
type timing struct {
	texts, tokens int
	took          time.Duration
}

// decodes reports whether the step was like those that check guesses. A prompt's tokens cost less each.
func (t timing) decodes() bool { return t.took > 0 && t.tokens <= stepLogits }

// A meter learns what steps cost on this machine. It takes a step's time to be a fixed part, for reading the weights, times
// 1 + row*tokens. It compares only steps that are neighbours, since the cores and the texts' lengths change.
type meter struct {
	row   estimate
	draft estimate // the draft's fixed part over the network's
	last  timing
}

// The bounds keep a spell of bad timings from ending all guesses, after which there would be no steps to compare.
func newMeter() meter {
	return meter{row: newEstimate(0.02, 0.08, 0.5), draft: newEstimate(0.01, 0.15, 0.5)}
}

func (m *meter) noteStep(t timing) {
	few, many := m.last, t
	if few.tokens > many.tokens {
		few, many = many, few
	}
	if few.decodes() && many.decodes() && few.texts == many.texts && few.tokens < many.tokens {
		slower := float64(many.took) / float64(few.took)
		m.row.add((slower - 1) / max(float64(many.tokens)-slower*float64(few.tokens), 1e-9))
	}
	m.last = t
}

func (m *meter) noteDraft(t timing) {
	fixed := func(t timing) float64 { return float64(t.took) / (1 + m.row.value()*float64(t.tokens)) }
	if t.decodes() && m.last.decodes() {
		m.draft.add(fixed(t) / fixed(m.last))
	}
}

// An estimate is the median of the latest samples, within bounds.
type estimate struct {
	least, most float64
	samples     []float64
}

func newEstimate(least, expected, most float64) estimate {
	return estimate{least, most, slices.Repeat([]float64{expected}, 5)}
}

func (e *estimate) add(sample float64) {
	const remembered = 31
	e.samples = append(e.samples[max(0, len(e.samples)-remembered+1):], sample)
}

func (e *estimate) value() float64 {
	sorted := slices.Clone(e.samples)
	slices.Sort(sorted)
	return min(max(sorted[len(sorted)/2], e.least), e.most)
}
