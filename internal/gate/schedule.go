package gate

import (
	"cmp"
	"container/list"
	"slices"
	"time"
)

// Source is where calls come from: a model, or an operator. Sources share the cores equally, and the
// calls of one start in the order they came. The zero value is ready. It serves one gate, whose lock
// guards it, and must not be copied.
type Source struct {
	account account
	waiters list.List // of *waiter
	calls   int       // running and waiting
}

type call struct {
	source *Source
	brief  bool
	steady bool // It comes from a seat.
	// spreads says that it makes calls of one thread side by side, as the workers do.
	spreads bool
}

type waiter struct {
	call
	place   *list.Element
	granted chan Grant
}

// schedule holds the waiting calls, and applies the two policies to them: accounts say who goes next,
// and admit with how many threads. It takes no lock and is told the time, so a simulation can drive it.
type schedule struct {
	limits  Limits
	state   state
	level   coreTime
	waiting []*Source // those with waiters
	sources int       // how many have calls
	paused  bool
	// emptied is when the last caller left.
	emptied time.Duration
}

// arrive starts a call if none is waiting and there is room.
func (s *schedule) arrive(c call, now time.Duration) (Grant, bool) {
	if s.state.queued > 0 || s.paused {
		return Grant{}, false
	}
	if s.state.running == 0 {
		s.state = rest(s.state, now-s.emptied)
	}
	c.source.account = c.source.account.joined(s.level)
	s.enter(c.source)
	grant, ok := s.start(c, now)
	if !ok {
		s.state.queued--
		s.leave(c.source)
	}
	return grant, ok
}

// intrude starts a call in a pause, when none is running.
func (s *schedule) intrude(c call, now time.Duration) Grant {
	s.enter(c.source)
	grant, _ := s.start(c, now)
	return grant
}

// push queues a call that arrive did not start.
func (s *schedule) push(w *waiter) { s.link(w, s.level) }

// resume queues a seat's call as its last one finishes. Its source has not rested, so it keeps what it is owed.
func (s *schedule) resume(w *waiter) { s.link(w, s.level-mostOwed*coreTime(s.limits.Tokens)) }

func (s *schedule) link(w *waiter, level coreTime) {
	if w.source.waiters.Len() == 0 {
		w.source.account = w.source.account.joined(level)
		s.waiting = append(s.waiting, w.source)
	}
	w.place = w.source.waiters.PushBack(w)
	s.enter(w.source)
}

// withdraw takes back a call that is still queued, at no cost to its source.
func (s *schedule) withdraw(w *waiter) {
	s.unlink(w)
	s.state.queued--
	s.leave(w.source)
}

func (s *schedule) enter(source *Source) {
	if source.calls == 0 {
		s.sources++
	}
	source.calls++
	s.state.queued++
}

func (s *schedule) leave(source *Source) {
	source.calls--
	if source.calls == 0 {
		s.sources--
	}
}

func (s *schedule) unlink(w *waiter) {
	if w.source.waiters.Remove(w.place); w.source.waiters.Len() == 0 {
		i := slices.Index(s.waiting, w.source)
		s.waiting = slices.Delete(s.waiting, i, i+1)
	}
}

// next starts the call whose turn it is. The waiter is nil if there is no call, or no room.
func (s *schedule) next(now time.Duration) (*waiter, Grant) {
	if len(s.waiting) == 0 || s.paused {
		return nil, Grant{}
	}
	source := slices.MinFunc(s.waiting, func(a, b *Source) int { return cmp.Compare(a.account.rank(), b.account.rank()) })
	w := source.waiters.Front().Value.(*waiter)
	grant, ok := s.start(w.call, now)
	if !ok {
		return nil, Grant{}
	}
	s.unlink(w)
	return w, grant
}

func (s *schedule) start(c call, now time.Duration) (Grant, bool) {
	limits := s.limits
	if c.spreads {
		limits = limits.pooled()
	}
	var threads int
	if threads, s.state = admit(limits, s.state, c.brief); threads == 0 {
		return Grant{}, false
	}
	grant := Grant{Threads: threads, tokens: threads, seated: c.steady, source: c.source, paid: c.source.account.estimate(), started: now}
	if c.steady && !c.brief && s.sources > 1 {
		grant.Threads, grant.tokens, s.state = widen(limits, s.state, threads, s.sources)
	}
	c.source.account, s.level = c.source.account.charged(s.level)
	return grant, true
}

// finish ends a call. Others may then fit: see next.
func (s *schedule) finish(grant Grant, now time.Duration) {
	s.state.running--
	s.state.used -= grant.tokens
	source := grant.source
	s.leave(source)
	source.account = source.account.settled(s.level, grant.paid, costOf(grant.Threads, now-grant.started))
	if s.state.queued > 0 {
		return
	}
	// Cores that nobody else wanted leave no debt.
	s.level = max(s.level, source.account.used)
	if s.state.running == 0 {
		s.emptied = now
	}
}
