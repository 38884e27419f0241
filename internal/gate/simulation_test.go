package gate

import (
	"container/heap"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// A load is the callers of one source, each in a loop, and what became of their calls.
type load struct {
	callers  int
	cost     time.Duration // of a call on one thread, give or take a tenth
	rare     time.Duration // if set, the cost of one call in ten
	pause    time.Duration // the most between a caller's calls
	patience time.Duration // if set, a call leaves after waiting so long
	from     time.Duration // when the callers begin
	resting  time.Duration // if set, the callers make one call each and then stay away until this time
	steady   bool          // its one caller has a seat

	source          Source
	arrived, latest int // calls are numbered as they come
	left            int
	calls           []served
}

type served struct {
	at, waited, held time.Duration
	threads          int
}

// wait returns a percentile of the waits.
func (l *load) wait(percent int) time.Duration {
	var waits []time.Duration
	for _, c := range l.calls {
		waits = append(waits, c.waited)
	}
	slices.Sort(waits)
	return waits[(len(waits)-1)*percent/100]
}

// cores returns how many cores the load held, on average, between two times.
func (l *load) cores(from, to time.Duration) float64 {
	var sum time.Duration
	for _, c := range l.calls {
		sum += time.Duration(c.threads) * max(0, min(c.at+c.held, to)-max(c.at, from))
	}
	return float64(sum) / float64(to-from)
}

type event struct {
	at time.Duration
	do func()
}

type events []event

func (e events) Len() int           { return len(e) }
func (e events) Less(i, j int) bool { return e[i].at < e[j].at }
func (e events) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)        { *e = append(*e, x.(event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

// A simulation drives a schedule as a gate does, in made-up time.
type simulation struct {
	t        *testing.T
	schedule schedule
	random   *rand.Rand
	now, end time.Duration
	events   events
	queued   map[*waiter]func(Grant)

	running, threads, setAside int
}

// play runs the loads for a time, and then until the last call has ended. It fails the test if the cores
// are oversubscribed, if a call waits beside a free worker, or if a source's calls start out of order.
func play(t *testing.T, limits Limits, duration time.Duration, loads ...*load) {
	s := &simulation{t: t, schedule: schedule{limits: limits}, random: rand.New(rand.NewPCG(1, 2)), end: duration, queued: map[*waiter]func(Grant){}}
	for _, l := range loads {
		for range l.callers {
			s.after(l.from+s.upTo(l.cost), func() { s.call(l, false) })
		}
	}
	for len(s.events) > 0 {
		e := heap.Pop(&s.events).(event)
		s.now = e.at
		e.do()
		if s.running > limits.Workers || s.threads > limits.Tokens {
			t.Fatalf("at %v, %d calls hold %d threads", s.now, s.running, s.threads)
		}
		if len(s.queued) > 0 && !limits.OneWidth && s.running < limits.Workers && s.threads+s.setAside < limits.Tokens {
			t.Fatalf("at %v, a call waits beside a free worker", s.now)
		}
	}
}

func (s *simulation) after(delay time.Duration, do func()) {
	heap.Push(&s.events, event{s.now + delay, do})
}

func (s *simulation) upTo(most time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(most) + 1))
}

func (s *simulation) again(l *load) {
	if s.now < s.end {
		s.after(max(0, l.resting-s.now)+time.Microsecond+s.upTo(l.pause), func() { s.call(l, false) })
	}
}

func (s *simulation) call(l *load, continues bool) {
	l.arrived++
	number, came, brief := l.arrived, s.now, l.cost < 200*time.Microsecond
	start := func(grant Grant) {
		if number < l.latest {
			s.t.Fatalf("at %v, call %d starts after call %d", s.now, number, l.latest)
		}
		l.latest = number
		s.run(l, grant, s.now-came)
	}
	w := &waiter{call: call{source: &l.source, brief: brief, steady: l.steady}}
	if continues {
		s.schedule.resume(w)
	} else if grant, ok := s.schedule.arrive(w.call, s.now); ok {
		start(grant)
		return
	} else {
		s.schedule.push(w)
	}
	s.queued[w] = start
	if l.patience > 0 {
		s.after(l.patience, func() {
			if s.queued[w] != nil {
				delete(s.queued, w)
				s.schedule.withdraw(w)
				l.left++
				s.again(l)
			}
		})
	}
}

func (s *simulation) run(l *load, grant Grant, waited time.Duration) {
	cost := l.cost
	if l.rare > 0 && s.random.IntN(10) == 0 {
		cost = l.rare
	}
	cost += s.upTo(cost/5) - cost/10
	held := cost/10 + cost*9/10/time.Duration(grant.Threads)
	l.calls = append(l.calls, served{s.now, waited, held, grant.Threads})
	s.running++
	s.threads += grant.Threads
	s.setAside += grant.tokens - grant.Threads
	s.after(held, func() {
		s.running--
		s.threads -= grant.Threads
		s.setAside -= grant.tokens - grant.Threads
		s.schedule.finish(grant, s.now)
		if l.steady && s.now < s.end {
			s.call(l, true)
		}
		for w, next := s.schedule.next(s.now); w != nil; w, next = s.schedule.next(s.now) {
			s.queued[w](next)
			delete(s.queued, w)
		}
		if !l.steady {
			s.again(l)
		}
	})
}
