package grammar

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
)

// A reach is what each token does at a place in a string, as far as the string alone decides that.
// Nearly every token may be allowed there, so it is found once, and shared by all strings that are alike.
type reach struct {
	inside Mask // the tokens that are allowed and leave the string open
	exits  []exit
}

// An exit is some bytes that close the string, and the tokens that start with them.
type exit struct {
	spelling string
	folded   string // what it adds to the string, without its case
	label    int
	token    int32 // that is just those bytes, or noToken
	below    trie
	// mayHoldKey is whether the tokens have two more quotes.
	mayHoldKey bool
}

type reachKey struct {
	outlook pattern.Outlook
	char    partial
	raw     bool
}

func (v *Vocabulary) reach(r reader, p place) *reach {
	key := reachKey{r.Outlook(p.state, int(p.length), v.longest+1), p.char, r.raw}
	if found, ok := v.reaches.get(key); ok {
		return found
	}
	s := &survey{reader: r, reach: reach{inside: v.NewMask()}, start: p, path: make([]byte, v.longest), rows: map[int32]*row{}}
	tokens := v.all
	if length, ok := r.plainRun(p, v.longest); ok {
		v.setPlain(s.inside, length)
		tokens = v.others
	}
	s.walk(tokens, 0, p)

	found := &reach{s.inside, slices.Clone(s.exits)}
	v.reaches.add(key, found, 256+8*len(found.inside)+128*len(found.exits))
	return found
}

// setPlain allows the plain tokens of up to some characters.
func (v *Vocabulary) setPlain(m Mask, most int) {
	for token, length := range v.plainLengths {
		var bit uint64
		if uint32(length-1) < uint32(most) {
			bit = 1
		}
		m[token>>6] |= bit << (token & 63)
	}
}

// plainRun returns a length, up to a limit, if the plain texts that may come next are just those that are no longer.
func (r reader) plainRun(p place, limit int) (length int, ok bool) {
	const maxStates = 16 // beyond which it is not likely
	if r.raw || p.char.stage != between {
		return 0, false
	}
	plain := 0
	for _, span := range plainSpans {
		plain += span.Len()
	}
	for states := []int32{p.state}; length < limit; length++ {
		var next []int32
		allowed := 0
		for _, state := range states {
			for _, e := range r.From(state, 0) {
				before := allowed
				for _, span := range plainSpans {
					if r.Live(e.To, int(p.length)+length+1) {
						allowed += e.Clip(span).Len()
					}
				}
				if allowed > before && !slices.Contains(next, e.To) {
					next = append(next, e.To)
				}
			}
		}
		if allowed < plain*len(states) || len(next) > maxStates {
			return length, allowed == 0
		}
		states = next
	}
	return limit, true
}
