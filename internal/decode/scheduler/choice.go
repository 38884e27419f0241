package scheduler

import "time"

// leastPatience is well above what it takes to wake a goroutine.
const leastPatience = 2 * time.Millisecond

// A loan is one step's logits, until the last policy that reads them has returned.
type loan struct {
	release   func()
	borrowers int
}

func (l *loan) giveBack() {
	l.borrowers--
	if l.borrowers == 0 {
		l.release()
	}
}

// A choice is what a job's policy or drafter decided.
type choice struct {
	job    *Job
	effect func() // on the job
	lent   *loan
}

// choose starts a job's policy.
func (s *Scheduler) choose(j *Job, outcomes []Outcome, lent *loan) {
	s.lend(j, lent, func() func() {
		moves, err := j.next(outcomes)
		if err != nil || len(moves) == 0 {
			return func() { j.end(err) }
		}
		return func() {
			j.follow(moves)
			s.outgrow(j)
		}
	})
}

// lend lets a job read logits on a goroutine of its own. The job takes no part in steps until read has returned.
func (s *Scheduler) lend(j *Job, lent *loan, read func() (effect func())) {
	j.choosing = true
	s.choosing++
	lent.borrowers++
	s.latest = lent
	go func() { s.chosen <- choice{j, read(), lent} }()
}

func (s *Scheduler) apply(c choice) {
	c.job.choosing = false
	s.choosing--
	c.lent.giveBack()
	c.effect()
}

// awaitChoices gives the last step's policies a part of a step's time, so that their jobs share the next one.
// A slower one joins a later step.
func (s *Scheduler) awaitChoices() {
	patience := time.NewTimer(max(leastPatience, s.pace/4))
	defer patience.Stop()
	for waits := true; waits && s.latest != nil && s.latest.borrowers > 0; {
		select {
		case c := <-s.chosen:
			s.apply(c)
		case <-patience.C:
			waits = false
		}
	}
	s.latest = nil
	for len(s.chosen) > 0 {
		s.apply(<-s.chosen)
	}
}

// awaitNews waits, while there is nothing to compute, for a policy to return or for a job to come or go.
func (s *Scheduler) awaitNews() {
	s.seat.Leave()
	select {
	case c := <-s.chosen:
		s.apply(c)
	case <-s.stirred:
	}
}
