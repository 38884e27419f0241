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
}

type waiter struct {
	source  *Source
	brief   bool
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
	// emptied is when the last caller left.
	emptied time.Duration
}

// arrive starts a call if none is waiting and there is room.
func (s *schedule) arrive(source *Source, brief bool, now time.Duration) (Grant, bool) {
	if s.state.queued > 0 {
		return Grant{}, false
	}
	if s.state.running == 0 {
		s.state = rest(s.state, now-s.emptied)
	}
	source.account = source.account.joined(s.level)
	s.state.queued++
	grant, ok := s.start(source, brief, now)
	if !ok {
		s.state.queued--
	}
	return grant, ok
}

// push queues a call that arrive did not start.
func (s *schedule) push(w *waiter) {
	if w.source.waiters.Len() == 0 {
		w.source.account = w.source.account.joined(s.level)
		s.waiting = append(s.waiting, w.source)
	}
	w.place = w.source.waiters.PushBack(w)
	s.state.queued++
}

// withdraw takes back a call that is still queued, at no cost to its source.
func (s *schedule) withdraw(w *waiter) {
	s.unlink(w)
	s.state.queued--
}

func (s *schedule) unlink(w *waiter) {
	if w.source.waiters.Remove(w.place); w.source.waiters.Len() == 0 {
		i := slices.Index(s.waiting, w.source)
		s.waiting = slices.Delete(s.waiting, i, i+1)
	}
}

// next starts the call whose turn it is. The waiter is nil if there is no call, or no room.
func (s *schedule) next(now time.Duration) (*waiter, Grant) {
	if len(s.waiting) == 0 {
		return nil, Grant{}
	}
	source := slices.MinFunc(s.waiting, func(a, b *Source) int { return cmp.Compare(a.account.rank(), b.account.rank()) })
	w := source.waiters.Front().Value.(*waiter)
	grant, ok := s.start(source, w.brief, now)
	if !ok {
		return nil, Grant{}
	}
	s.unlink(w)
	return w, grant
}

func (s *schedule) start(source *Source, brief bool, now time.Duration) (Grant, bool) {
	var threads int
	if threads, s.state = admit(s.limits, s.state, brief); threads == 0 {
		return Grant{}, false
	}
	grant := Grant{Threads: threads, source: source, paid: source.account.estimate(), started: now}
	source.account, s.level = source.account.charged(s.level)
	return grant, true
}

// finish ends a call. Others may then fit: see next.
func (s *schedule) finish(grant Grant, now time.Duration) {
	s.state.running--
	s.state.used -= grant.Threads
	source := grant.source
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
