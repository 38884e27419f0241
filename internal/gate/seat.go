package gate

import "context"

// Seat is for one goroutine that makes call after call, such as the steps of a generator. An ordinary
// caller is absent between its calls, so its cores go to whoever waits, and it then waits for a whole
// call of theirs however short its own are. A seat keeps its cores until its next call is in the queue.
// And since it makes one call at a time, that call gets its source's whole share of the cores.
type Seat struct {
	gate  *Gate
	ctx   context.Context
	grant Grant // of the last call, until the next one or Leave
	alone bool
	hold  *hold // nil without one
}

type seatKey struct{}

// NewSeat returns a seat that holds nothing.
func (g *Gate) NewSeat() *Seat {
	s := &Seat{gate: g}
	s.ctx = context.WithValue(Admitted(context.Background()), seatKey{}, s)
	return s
}

// Context is what the seat's calls are made with. They are never refused as busy.
func (s *Seat) Context() context.Context { return s.ctx }

// Leave gives the cores back. It must come before any wait that may be long, and after the last call.
func (s *Seat) Leave() {
	s.gate.mu.Lock()
	defer s.gate.mu.Unlock()
	if s.grant.Threads > 0 {
		s.gate.release(s.grant, s.gate.now())
		s.grant = Grant{}
	}
}

func (s *Seat) acquire(c call) Grant {
	g, now := s.gate, s.gate.now()
	c.steady = true
	w := &waiter{call: c, granted: make(chan Grant, 1)}
	g.mu.Lock()
	continues := s.grant.Threads > 0
	if continues {
		g.finish(s.grant, now)
	}
	switch {
	case s.alone:
		g.hand(w, g.schedule.intrude(w.call, now))
	case continues:
		g.schedule.resume(w)
	default:
		if grant, ok := g.schedule.arrive(w.call, now); ok {
			g.hand(w, grant)
		} else {
			g.schedule.push(w)
		}
	}
	g.dispatch(now)
	g.mu.Unlock()
	s.grant = <-w.granted
	return s.grant
}
