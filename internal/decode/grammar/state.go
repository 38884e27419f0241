package grammar

import "slices"

// maxForced bounds what [State.Forced] returns.
const maxForced = 256

// State is how far a text has got in a rule. It is immutable, so a copy is a clone and an old one is a rollback,
// and it is safe to share. The zero State must not be used.
type State struct {
	vocabulary *Vocabulary
	named      []int    // the tokens of Token rules
	threads    []thread // each way to read the text so far
}

// Next returns the state after a token, and whether the token may come next. If not, it returns s.
func (s State) Next(token int) (State, bool) {
	m := newMachine()
	defer m.release()
	var threads []thread
	if 0 <= token && token < len(s.vocabulary.tokens) && s.vocabulary.tokens[token] != "" {
		threads = slices.Clone(m.feed(s.threads, s.vocabulary.tokens[token]))
	}
	if slices.Contains(s.named, token) {
		threads = append(threads, m.step(s.threads, tokenSymbol(token))...)
	}
	return s.with(threads)
}

// Feed is [State.Next] for some bytes.
func (s State) Feed(text string) (State, bool) {
	m := newMachine()
	defer m.release()
	return s.with(slices.Clone(m.feed(s.threads, text)))
}

func (s State) with(threads []thread) (State, bool) {
	if len(threads) == 0 {
		return s, false
	}
	s.threads = threads
	return s, true
}

// MayEnd reports whether the text so far is whole.
func (s State) MayEnd() bool { return mayEnd(s.threads) }

func mayEnd(threads []thread) bool {
	for i := range threads {
		if p, ok := threads[i].node.(*position); ok && p.final {
			return true
		}
	}
	return false
}

// MustEnd reports whether the text so far is whole, and nothing may follow it.
func (s State) MustEnd() bool {
	if !s.MayEnd() {
		return false
	}
	m := newMachine()
	defer m.release()
	return len(s.ways(m, s.threads)) == 0
}

// Forced returns bytes that every way to go on starts with. They may end inside a character.
// There are none if the text may end here.
func (s State) Forced() string {
	m := newMachine()
	defer m.release()
	var forced []byte
	for threads := s.threads; len(forced) < maxForced && !mayEnd(threads); {
		ways := s.ways(m, threads)
		if len(ways) != 1 || !ways[0].isByte() {
			break
		}
		forced = append(forced, byte(ways[0]))
		threads = m.step(threads, ways[0])
	}
	return string(forced)
}

// ways returns the symbols that may come next, but stops at two.
func (s State) ways(m *machine, threads []thread) (ways []symbol) {
	for _, token := range s.named {
		if !slices.Contains(ways, tokenSymbol(token)) && m.allows(threads, tokenSymbol(token)) {
			ways = append(ways, tokenSymbol(token))
		}
	}
	for b := symbol(0); b.isByte() && len(ways) < 2; b++ {
		if m.allows(threads, b) {
			ways = append(ways, b)
		}
	}
	return ways
}
