package gate

import "time"

// Limits are the fixed sizes of a gate.
type Limits struct {
	Workers   int // most calls at once
	IntraOp   int // most tokens for one call
	Tokens    int // one for each thread that may compute
	MaxQueued int // 0: no limit
	// OneWidth makes the calls that have several tokens at one time all have the same number.
	OneWidth bool

	MemoryLimit int64 // in bytes; 0: none
}

// A peak of demand is remembered for so many calls, unless the gate first stands empty for a lull.
const (
	peakLifetime = 4
	lull         = 100 * time.Millisecond
)

// state is all that the policy knows. It has no clock and no lock, so a
// simulation can drive it.
type state struct {
	running, queued int
	used            int // tokens
	width           int // the tokens of the last call that had several
	// peak is the most callers seen lately. Callers in a loop are absent for a
	// moment between calls; without this memory, whoever arrived just then would
	// take every token and make the others wait in turn.
	peak, peakAge int
}

// rest returns the state after a time with no callers.
func rest(s state, empty time.Duration) state {
	if empty >= lull {
		s.peak, s.peakAge = 0, 0
	}
	return s
}

// admit decides on the queued call whose turn it is. It returns the call's tokens,
// 0 if it must wait, and the state after that. A brief call is one that handing
// to other threads would only slow down.
func admit(l Limits, s state, brief bool) (int, state) {
	demand := s.running + s.queued
	if demand >= s.peak {
		s.peak, s.peakAge = demand, 0
	}
	if s.running >= l.Workers || s.used >= l.Tokens {
		return 0, s
	}
	before := s
	if s.peakAge++; s.peakAge > peakLifetime {
		s.peak, s.peakAge = demand, 0
	}

	tokens := max(1, min(l.Tokens/min(s.peak, l.Workers), l.IntraOp, l.Tokens-s.used))
	if brief && l.Workers*l.IntraOp > l.Tokens {
		tokens = 1
	}
	if tokens > 1 {
		if wide := s.used > s.running; l.OneWidth && wide && tokens != s.width {
			return 0, before
		}
		s.width = tokens
	}
	s.queued--
	s.running++
	s.used += tokens
	return tokens, s
}

// widen raises a call that admit has just given some threads to an equal share among the sources. It holds
// the tokens of the whole share, even those still in use, so that they are free when its next call comes.
func widen(l Limits, s state, threads, sources int) (widened, tokens int, _ state) {
	share := min(l.Tokens/min(sources, l.Workers), l.IntraOp)
	othersAreWide := s.used-threads > s.running-1
	if share <= threads || l.OneWidth && othersAreWide {
		return threads, threads, s
	}
	widened = min(share, threads+l.Tokens-s.used)
	if widened > 1 {
		s.width = widened
	}
	s.used += share - threads
	return widened, share, s
}
