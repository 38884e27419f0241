package gate

// A seat that is short of memory can have the engine to itself, in two stages. Alone waits out the memory
// of other calls, and HoldAll the memory that other seats keep between their calls.

// Alone runs work once no call is running. Until it returns, only the seat's own calls start.
func (s *Seat) Alone(work func()) {
	g := s.gate
	s.Leave()
	g.pausing.Lock()
	defer g.pausing.Unlock()
	g.mu.Lock()
	g.schedule.paused = true
	for g.schedule.state.running > 0 {
		g.drained.Wait()
	}
	g.mu.Unlock()

	s.alone = true
	work()
	s.alone = false

	s.Leave()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.schedule.paused = false
	g.dispatch(g.now())
}

// Hold waits until the seat may keep memory between its calls, beside other seats.
func (s *Seat) Hold() {
	s.LetGo()
	s.gate.holding.RLock()
	s.release = s.gate.holding.RUnlock
}

// HoldAll is Hold, once every other seat has let go. They wait until this one does.
func (s *Seat) HoldAll() {
	s.LetGo()
	s.gate.wanting.Inc()
	s.gate.holding.Lock()
	s.gate.wanting.Dec()
	s.release = s.gate.holding.Unlock
}

// Wanted reports whether another seat waits in HoldAll. This one should give up its memory, and Hold again.
func (s *Seat) Wanted() bool { return s.gate.wanting.Load() > 0 }

// LetGo is Leave, and also ends Hold or HoldAll.
func (s *Seat) LetGo() {
	s.Leave()
	if s.release != nil {
		s.release()
		s.release = nil
	}
}
