package scheduler

import (
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/state"
	"github.com/ndtorch/ndtorch/internal/native"
)

// calmSteps is how many steps must succeed before the scheduler asks for more memory than it last could have.
const calmSteps = 8

// A ration is what the scheduler allows itself. It shrinks when memory is short, and then grows back.
type ration struct {
	tokens  int   // in a step
	bytes   int64 // of pages, for admission
	tried   int64 // of pages that jobs held when a step last failed. Less may still fit.
	calm    int   // steps since it last changed
	stalled bool  // The last try failed, so no job may join until one has succeeded.
	failed  bool  // The last step did, so the next takes no page that it can do without.
	// favoured is the job for which all other schedulers have given up their pages, or nil.
	favoured *Job
}

func (s *Scheduler) fullRation() ration { return ration{tokens: stepTokens, bytes: s.pool.Limit()} }

// noPage is the failure to get a page, which a smaller step seldom mends.
type noPage struct{ error }

func (e noPage) Unwrap() error { return e.error }

func isOutOfMemory(err error) bool { return errors.Is(err, native.ErrOutOfMemory) }

func isShortage(err error) bool { return isOutOfMemory(err) || errors.Is(err, state.ErrFull) }

// An attempt is one pass of the network, or of its encoder, for some jobs. One that fails leaves them as they were.
type attempt struct {
	run  func() error
	jobs []*Job
	// tokens is how much of the ration it takes, or 0 if a smaller ration would not make it smaller.
	tokens int
}

// advance makes an attempt, or a change with which the next try needs less memory or finds more.
// So a job fails for lack of memory only if its smallest step does not fit an engine that does nothing else.
// Tokens are checked before they come here, so any other error is no one job's fault.
func (s *Scheduler) advance(a attempt) {
	err := a.run()
	if isShortage(err) && (dropDrafts(s.running) || s.askForLess(a.tokens, err)) {
		return
	}
	if isOutOfMemory(err) {
		s.seat.Alone(func() { err = a.run() })
	}
	switch {
	case err == nil:
		s.ease()
		s.awaitChoices()
	case isOutOfMemory(err) && s.ration.favoured == nil:
		s.ration.favoured = s.running[0]
		s.preempt()
		s.turn = s.seat.HoldAll()
	default:
		for _, j := range a.jobs {
			j.end(err)
		}
	}
}

// askForLess reports false if all that is left is the smallest step of one job.
func (s *Scheduler) askForLess(tokens int, err error) bool {
	crowded, lacksPage := len(s.running) > 1, errors.As(err, new(noPage))
	switch {
	case tokens > 0 && s.ration.tokens > 1 && (!crowded || !lacksPage):
		s.ration.tokens = max(1, min(tokens, s.ration.tokens)/2)
	case crowded:
		s.preempt()
		s.ration.bytes = min(s.ration.bytes, s.ration.tried-1)
	case s.choosing > 0: // A job that was put aside still has its logits.
		s.awaitNews()
	default:
		return false
	}
	s.ration.calm, s.ration.stalled = 0, true
	return true
}

func (s *Scheduler) ease() {
	r := &s.ration
	r.stalled = false
	r.calm++
	if r.calm == calmSteps {
		r.tokens, r.bytes, r.calm = min(2*r.tokens, stepTokens), s.pool.Limit(), 0
	}
}

// giveWay puts every job aside while another scheduler needs all the memory. It also ends this one's own turn.
func (s *Scheduler) giveWay() {
	favoured := s.ration.favoured
	if s.turn != nil || favoured != nil && !favoured.ended || favoured == nil && !s.seat.Wanted() {
		return
	}
	s.seat.Leave()
	for s.choosing > 0 { // Their logits are memory too.
		s.apply(<-s.chosen)
	}
	s.dropCancelled()
	for len(s.running) > 0 {
		s.preempt()
	}
	s.ration.favoured = nil
	s.report()
	s.turn = s.seat.Hold()
}

// awaitTurn reports whether the scheduler may keep pages. It stops waiting for that when a job comes or goes.
func (s *Scheduler) awaitTurn() bool {
	if s.turn == nil {
		return true
	}
	s.report()
	if len(s.waiting) == 0 {
		return false
	}
	select {
	case <-s.turn:
		s.turn = nil
		return true
	case <-s.stirred:
		return false
	}
}
