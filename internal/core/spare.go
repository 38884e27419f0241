package core

import (
	"runtime"

	"github.com/ndtorch/ndtorch/internal/native"
)

// Spare is a tensor that is worth keeping only while nothing else needs its memory. It is not safe to share.
type Spare struct {
	ticket  native.Spare
	cleanup runtime.Cleanup
}

// Offer closes an open array that has no other holder, and keeps its tensor as a spare.
func Offer(a *Array) *Spare {
	defer a.Close()
	ticket, _ := native.Offer(a.Handle()) // A failure gives a ticket that is never kept.
	s := &Spare{ticket: ticket}
	s.cleanup = runtime.AddCleanup(s, dropSpare, ticket)
	return s
}

// Kept reports whether the tensor is still there.
func (s *Spare) Kept() bool { return s.ticket.Kept() }

// Claim ends the spare. It returns the tensor as an array of m, or nil if that was freed.
func (s *Spare) Claim(m *Manager) *Array {
	s.cleanup.Stop()
	reply := s.ticket.Claim()
	if reply == nil {
		return nil
	}
	return m.Adopt(ReadArray(reply))
}

// Close ends the spare, and frees the tensor.
func (s *Spare) Close() {
	s.cleanup.Stop()
	dropSpare(s.ticket)
}

func dropSpare(ticket native.Spare) {
	if reply := ticket.Claim(); reply != nil {
		ReadArray(reply).Close()
	}
}
