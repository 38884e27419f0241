package grammar

import (
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
	"github.com/ndtorch/ndtorch/internal/decode/grammar/schema"
)

// A survey makes a reach by reading each token. It may visit all of a trie, so plain characters have quick paths.
type survey struct {
	reader
	reach
	start place
	path  []byte // to the node at hand, by depth
	rows  map[int32]*row
}

// A row has a state's next state for each byte that is a whole character and stays in the string, and else askReader.
type row [256]int32

const askReader = pattern.Dead - 1

func (s *survey) row(state int32) *row {
	if r := s.rows[state]; r != nil {
		return r
	}
	r := new(row)
	for b := range rune(len(r)) {
		r[b] = askReader
		if b < utf8.RuneSelf && isPlain(b) && !s.raw {
			r[b] = s.Next(state, b)
		}
	}
	s.rows[state] = r
	return r
}

// walk takes the tokens below a depth, whose bytes up to there led to a place.
func (s *survey) walk(tokens trie, depth int, p place) {
	switch {
	case p.char.stage == between:
		s.walkBetween(tokens, depth, s.row(p.state), p.state, p.length)
	case p.char.stage == inUTF8 && !s.raw && s.isSettled(p):
		s.walkRest(tokens, depth, p.char.left, s.Next(p.state, p.char.open(6*p.char.left).Lo), p.length+1)
	default:
		for i := 0; i < len(tokens); i += int(tokens[i].size) {
			s.visit(tokens, i, depth, p)
		}
	}
}

func (s *survey) visit(tokens trie, i, depth int, p place) {
	switch next, _, outcome := s.read(p, tokens[i].last); outcome {
	case inside:
		if s.allow(&tokens[i], depth) {
			s.walk(tokens.below(i), depth+1, next)
		}
	case closed:
		s.path[depth] = tokens[i].last
		s.addExit(s.path[:depth+1], tokens[i].token, tokens.below(i), next)
	}
}

// allow takes a node that stays in the string, and reports whether it has descendants.
func (s *survey) allow(node *trieNode, depth int) bool {
	if node.token != noToken {
		s.inside.Set(int(node.token))
	}
	s.path[depth] = node.last
	return node.size > 1
}

func (s *survey) walkBetween(tokens trie, depth int, r *row, state, length int32) {
	for i := 0; i < len(tokens); i += int(tokens[i].size) {
		next := r[tokens[i].last]
		if next == askReader {
			s.visit(tokens, i, depth, place{state: state, length: length})
			continue
		}
		if next == pattern.Dead || !s.Live(next, int(length)+1) || !s.allow(&tokens[i], depth) {
			continue
		}
		nextRow := r
		if next != state {
			nextRow = s.row(next)
		}
		s.walkBetween(tokens.below(i), depth+1, nextRow, next, length+1)
	}
}

// isSettled reports whether every way to finish a live character is valid, and leads to the same state.
func (s *survey) isSettled(p place) bool {
	span := p.char.open(6 * p.char.left)
	return span.Clip(utf8Spans[p.char.size]).Clip(s.From(p.state, span.Lo)[0].Span) == span
}

// walkRest takes the bytes that are left of a settled character.
func (s *survey) walkRest(tokens trie, depth int, left uint8, state, length int32) {
	for i := 0; i < len(tokens); i += int(tokens[i].size) {
		switch {
		case utf8.RuneStart(tokens[i].last) || !s.allow(&tokens[i], depth):
		case left > 1:
			s.walkRest(tokens.below(i), depth+1, left-1, state, length)
		default:
			s.walkBetween(tokens.below(i), depth+1, s.row(state), state, length)
		}
	}
}

func (s *survey) addExit(spelling []byte, token int32, below trie, end place) {
	var text []byte
	p := s.start
	for _, b := range spelling[:len(spelling)-1] {
		var char rune
		p, char, _ = s.read(p, b)
		if char != noChar {
			text = utf8.AppendRune(text, char)
		}
	}
	quotes := 0
	for _, n := range below {
		if n.last == '"' {
			quotes++
		}
	}
	s.exits = append(s.exits, exit{
		spelling: string(spelling), folded: schema.Fold(string(text)), label: s.Label(end.state),
		token: token, below: below, mayHoldKey: quotes >= 2,
	})
}
