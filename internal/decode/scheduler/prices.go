package scheduler

import "math"

// Prices say what guessing adds to the time of a step, if the other requests guess as much. The unit is the time of that step with no guess.
type Prices struct {
	// Guesses has the price of a text's first guess, of its second, and so on, for as many as it can expect to have checked.
	Guesses []float64
	// Draft is the price of a step of the draft. It is infinite if the request can have none.
	Draft float64
}

// prices returns the next step's, if so many requests share the draft's steps.
func (s *Scheduler) prices(drafting int) (p Prices) {
	tokens := 0
	for _, j := range s.running {
		for _, b := range j.branches {
			tokens += max(1, b.left())
		}
	}
	tokens = min(tokens, s.ration.tokens)
	plain := s.meter.time(tokens)
	before := plain
	for guesses := 1; guesses < min(stepLogits, s.ration.tokens)/len(s.running); guesses++ {
		after := s.meter.time(tokens * (1 + guesses))
		p.Guesses, before = append(p.Guesses, (after-before)/plain), after
	}
	p.Draft = s.meter.draft() * s.meter.time(drafting) / plain * float64(len(s.running)) / float64(drafting)
	return p
}

func (p Prices) of(j *Job) Prices {
	if j.draftless {
		p.Draft = math.Inf(1)
	}
	return p
}
