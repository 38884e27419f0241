package pattern

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/work"
)

// Unbounded is a bound on a length or a count that no text reaches.
const Unbounded = never - 1

// Strings is the strings that an automaton accepts, and whose lengths in code points are within bounds.
type Strings struct {
	*Automaton
	min, max int

	// shortest[n][state] is the length of the shortest string that the state accepts, of those with n characters or more.
	shortest [][]int32
	longest  int // the greatest of those
	digest   [sha256.Size]byte
}

// NewStrings returns nil if there is no such string.
func NewStrings(budget *work.Budget, a *Automaton, minLength, maxLength int) (*Strings, error) {
	if minLength > maxLength {
		return nil, nil
	}
	s := &Strings{Automaton: a, min: minLength, max: maxLength}
	if a == Any {
		return s, nil
	}
	size := a.Size()
	if err := budget.Spend(size*16 + (size*4+32)*minLength); err != nil {
		return nil, err
	}
	s.measure()
	if !s.Live(0, 0) {
		return nil, nil
	}
	s.digest = digest(a)
	return s, nil
}

func (s *Strings) measure() {
	s.shortest = [][]int32{distances(s.edges, s.labels)}
	for n := range s.min {
		row := slices.Repeat([]int32{never}, len(s.edges))
		for state, edges := range s.edges {
			for _, e := range edges {
				row[state] = min(row[state], s.shortest[n][e.To]+1)
			}
		}
		s.shortest = append(s.shortest, row)
	}
	for _, row := range s.shortest {
		for _, length := range row {
			if length != never {
				s.longest = max(s.longest, int(length))
			}
		}
	}
}

func digest(a *Automaton) [sha256.Size]byte {
	var data []byte
	for state, edges := range a.edges {
		data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(a.labels[state])), uint64(len(edges)))
		for _, e := range edges {
			data = binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(data, uint64(e.Lo)), uint64(e.Hi)), uint64(e.To))
		}
	}
	return sha256.Sum256(data)
}

// Live reports whether a text of some length, which led to a state, starts one of the strings.
func (s *Strings) Live(state int32, length int) bool {
	if s.shortest == nil {
		return length <= s.max
	}
	return int(s.shortest[max(0, s.min-length)][state]) <= s.max-length
}

// Whole reports whether a live text is one of the strings.
func (s *Strings) Whole(state int32, length int) bool { return s.labels[state] != 0 && length >= s.min }

// Has reports whether a text is one of the strings.
func (s *Strings) Has(text string) bool {
	length := utf8.RuneCountInString(text)
	return s.min <= length && length <= s.max && s.Matches(text)
}

// Flatten returns an automaton that also checks the lengths.
func (s *Strings) Flatten(budget *work.Budget) (*Automaton, error) {
	lengths, err := explore(budget, counter{s.min, s.max}, []int32{0})
	if err != nil {
		return nil, err
	}
	return Intersect(budget, s.Automaton, lengths)
}

// Outlook is equal for two live texts only if they may go on, and end, in the same ways for some characters.
// The texts may be of different Strings.
type Outlook struct {
	digest       [sha256.Size]byte
	state        int32
	needed, room int
}

// Outlook describes what the next characters may be, up to a number of them.
func (s *Strings) Outlook(state int32, length, characters int) Outlook {
	o := Outlook{digest: s.digest, state: state, needed: max(0, s.min-length), room: s.max - length}
	if s.shortest == nil {
		o.needed = min(o.needed, characters+1)
	}
	if o.room >= characters+s.longest {
		o.room = Unbounded
	}
	return o
}

// Counts returns how many strings each state accepts, or [Unbounded] if that is fewer.
func (a *Automaton) Counts() []int {
	counts := slices.Repeat([]int{-1}, len(a.edges))
	var count func(state int32) int
	count = func(state int32) int {
		if counts[state] < 0 {
			counts[state] = Unbounded // which is right, if a cycle leads back here
			sum := min(1, a.Label(state))
			for _, e := range a.edges[state] {
				sum = min(Unbounded, sum+e.Len()*count(e.To))
			}
			counts[state] = sum
		}
		return counts[state]
	}
	count(0)
	return counts
}
