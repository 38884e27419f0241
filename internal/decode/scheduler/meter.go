package scheduler

import (
	"math"
	"slices"
	"time"
)

// A timing is how long a step took.
type timing struct {
	texts, tokens int
	took          time.Duration
}

// decodes reports whether the step was like those that check guesses. A prompt's tokens cost less each.
func (t timing) decodes() bool { return t.took > 0 && t.tokens <= stepLogits }

// A meter learns how a step's time grows with its tokens. The first few cost next to nothing, while the step waits for the
// weights, and later ones their full share. Where that changes depends on the CPU, the threads and the precision.
// It compares only steps that are neighbours, since the cores and the texts' lengths change.
type meter struct {
	stretches []stretch
	drafts    []float64 // the time of the draft's last steps, over the network's for as many tokens
	last      timing
}

// A stretch is a range of the logarithm of a step's tokens, over which that of its time has one slope.
type stretch struct {
	from, to        float64
	slope, expected float64
	variance        float64 // of the slope, as a Kalman filter keeps it
}

const (
	// The bounds keep a spell of bad timings from ending all guesses, after which there would be no steps to compare.
	leastSlope, mostSlope = 0.02, 0.9
	mostDraft             = 0.5

	firstVariance = 0.3 * 0.3
	// drift is how far a slope goes back towards the expected one at each step, and so how soon its timings are forgotten.
	drift = 0.001
	// noise is the variance of the logarithm of two steps' ratio.
	noise = 0.05 * 0.05
)

func newMeter() meter {
	const token, draft = 0.08, 0.1 // what each is expected to add to the time that the weights take
	m := meter{drafts: slices.Repeat([]float64{draft}, 5)}
	edges := []float64{1, 2, 4, 6, 8, 12, 16, 32, math.Inf(1)}
	for i, from := range edges[:len(edges)-1] {
		slope := 1 - 1/(1+token*1.25*from)
		m.stretches = append(m.stretches, stretch{math.Log(from), math.Log(edges[i+1]), slope, slope, firstVariance})
	}
	return m
}

func (s stretch) overlap(from, to float64) float64 { return max(0, min(to, s.to)-max(from, s.from)) }

// time returns that of a step of so many tokens, where one of a single token takes 1.
func (m *meter) time(tokens int) float64 {
	end, sum := math.Log(float64(tokens)), 0.0
	for _, s := range m.stretches {
		sum += s.slope * s.overlap(0, end)
	}
	return math.Exp(sum)
}

func (m *meter) noteStep(t timing) {
	for i := range m.stretches {
		s := &m.stretches[i]
		s.slope, s.variance = s.slope+drift*(s.expected-s.slope), s.variance+drift*(firstVariance-s.variance)
	}
	switch {
	case !t.decodes() || !m.last.decodes() || t.texts != m.last.texts:
	case t.tokens < m.last.tokens:
		m.compare(t, m.last)
	case t.tokens > m.last.tokens:
		m.compare(m.last, t)
	}
	m.last = t
}

// compare shares out its surprise at two steps among the stretches between them, and gives most to those that it knows least.
func (m *meter) compare(few, many timing) {
	from, to := math.Log(float64(few.tokens)), math.Log(float64(many.tokens))
	variance := noise
	for _, s := range m.stretches {
		variance += s.variance * s.overlap(from, to) * s.overlap(from, to)
	}
	most := math.Sqrt(variance) // A step that lost its cores for a while counts no more than this.
	surprise := min(max(math.Log(m.pace(many)/m.pace(few)), -most), most)
	for i := range m.stretches {
		s := &m.stretches[i]
		gain := s.variance * s.overlap(from, to) / variance
		s.slope = min(max(s.slope+gain*surprise, leastSlope), mostSlope)
		s.variance *= 1 - gain*s.overlap(from, to)
	}
}

// pace returns what a step would have taken for a single token.
func (m *meter) pace(t timing) float64 { return float64(t.took) / m.time(t.tokens) }

func (m *meter) noteDraft(t timing) {
	const remembered = 31
	if t.decodes() && m.last.decodes() {
		m.drafts = append(m.drafts[max(0, len(m.drafts)-remembered+1):], m.pace(t)/m.pace(m.last))
	}
}

// draft returns the median of drafts.
func (m *meter) draft() float64 {
	return min(slices.Sorted(slices.Values(m.drafts))[len(m.drafts)/2], mostDraft)
}
