package gate

import "slices"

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

// A hold is a seat's place in the line of those that keep memory between their calls.
type hold struct {
	all     bool
	begun   bool
	granted chan struct{}
}

// Hold lets go, and asks to keep memory between calls, beside other seats. The channel is closed once the seat may.
func (s *Seat) Hold() <-chan struct{} { return s.ask(&hold{}) }

// HoldAll is Hold, once every other seat has let go. They wait until this one does.
func (s *Seat) HoldAll() <-chan struct{} { return s.ask(&hold{all: true}) }

func (s *Seat) ask(h *hold) <-chan struct{} {
	s.LetGo()
	g := s.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	h.granted = make(chan struct{})
	s.hold, g.holds = h, append(g.holds, h)
	g.grantHolds()
	return h.granted
}

func (g *Gate) grantHolds() {
	for i, h := range g.holds {
		if i > 0 && (h.all || g.holds[0].all) {
			return
		}
		if !h.begun {
			h.begun = true
			close(h.granted)
		}
	}
}

// Wanted reports whether another seat waits for HoldAll. This one should give up its memory, and Hold again.
func (s *Seat) Wanted() bool {
	s.gate.mu.Lock()
	defer s.gate.mu.Unlock()
	return slices.ContainsFunc(s.gate.holds, func(h *hold) bool { return h.all && h != s.hold })
}

// LetGo is Leave, and also ends Hold or HoldAll, granted or not.
func (s *Seat) LetGo() {
	s.Leave()
	g := s.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	g.holds = slices.DeleteFunc(g.holds, func(h *hold) bool { return h == s.hold })
	s.hold = nil
	g.grantHolds()
}
