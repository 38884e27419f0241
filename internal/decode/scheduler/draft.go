package scheduler

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/decode/state"
)

// A draft is a small network that guesses for the large one. Its steps come between the other's. Its pages share the
// pool, but admission does not count them, and they are the first to go: no job waits, or fails, for lack of them.

// askingDraft returns the jobs that want a step of the draft, and may have it. The others go on with the guesses that they have.
func (s *Scheduler) askingDraft() (jobs []*Job) {
	for _, j := range s.running {
		b := j.branches[0]
		if j.choosing || b.drafter == nil {
			continue
		}
		if b.draft == nil && s.hasRoomForDraft(j) {
			b.draft = s.pool.Open(j.key.As(state.Draft), b.tokens[:len(b.tokens)-1])
		}
		if b.draft == nil {
			b.drafter, j.draftless = nil, true
		} else {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func (s *Scheduler) hasRoomForDraft(j *Job) bool {
	if s.draft == nil || j.draftless || s.ration.stalled || s.ration.favoured != nil {
		return false
	}
	bytes := s.demand(s.running)
	for _, other := range s.running {
		if b := other.branches[0]; other == j || b.draft != nil {
			bytes += s.draft.Kinds().Need(len(b.tokens)+len(b.guesses), stepTokens)
		}
	}
	return bytes <= s.ration.bytes
}

// dropDrafts gives up some jobs' drafts for good, and reports whether there were any.
func dropDrafts(jobs []*Job) (dropped bool) {
	for _, j := range jobs {
		if b := j.branches[0]; b.draft != nil {
			b.closeDraft()
			j.draftless, dropped = true, true
		}
	}
	return dropped
}

func (s *Scheduler) planDraft(jobs []*Job) (parts []part) {
	wants := make([]int, len(jobs))
	for i, j := range jobs {
		b := j.branches[0]
		wants[i] = len(b.tokens) + len(b.guesses) - b.draft.Len()
	}
	for i, tokens := range share(s.ration.tokens, wants) {
		b := jobs[i].branches[0]
		start := b.draft.Len()
		certain := min(start, len(b.tokens))
		slice := Slice{Tokens: slices.Concat(b.tokens[certain:], b.guesses[start-certain:])[:tokens], Start: start}
		if tokens == wants[i] {
			slice.Logits = 1
		}
		parts = append(parts, part{b, jobs[i], b.draft, slice})
	}
	return parts
}

// advanceDraft takes one step of the draft, and starts the drafters. A draft that is far behind, as after a long
// prompt, takes one slice for each step of the network, and so holds up nobody for long.
func (s *Scheduler) advanceDraft(jobs []*Job) {
	parts := s.planDraft(jobs)
	done, err := s.compute(s.draft, parts)
	if isShortage(err) {
		dropDrafts(jobs)
		return
	} else if err != nil {
		for _, j := range jobs {
			j.end(err)
		}
		return
	}
	s.meter.noteDraft(done.timing)
	logits, prices := done.logits, s.prices(len(jobs))
	for _, p := range parts {
		if p.slice.Logits == 0 {
			p.drafter = nil
			continue
		}
		s.consult(p, logits[0], prices, done.lent)
		logits = logits[1:]
	}
	done.lent.giveBack()
	s.awaitChoices()
}

// consult starts a part's drafter.
func (s *Scheduler) consult(p part, logits []float32, prices Prices, lent *loan) {
	drafter := p.drafter
	s.lend(p.job, lent, func() func() {
		guesses, again := drafter(logits, prices)
		return func() {
			p.guesses = guesses
			if !again {
				p.drafter = nil
			}
		}
	})
}
