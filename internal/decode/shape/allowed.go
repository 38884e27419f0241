package shape

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/grammar"
)

// Binds reports whether any state of the plan refuses a token.
func (p *Plan) Binds() bool { return p.bound || p.Offer != nil || p.banned != nil }

// Bound reports whether only some tokens may come next.
func (s State) Bound() bool { return s.part == Bound || s.plan.bound || s.plan.banned != nil }

// MayEnd reports whether the answer may end here. It may not in a thought that something bound must follow.
func (s State) MayEnd() bool {
	if s.part != Bound {
		return !s.plan.bound
	}
	return s.WholeText() || s.WholeCalls()
}

// MustEnd reports whether nothing but the end can come.
func (s State) MustEnd() bool {
	return s.part == Bound && !slices.ContainsFunc(s.ways[:], func(w way) bool { return w.alive && !w.MustEnd() })
}

// Mask overwrites m with the tokens that may come next, those that end the answer included.
func (s State) Mask(m grammar.Mask) error {
	if s.part == Bound {
		s.unite(m)
	} else {
		copy(m, s.plan.everything())
		for _, token := range slices.Concat(s.plan.ends, s.plan.banned) {
			m[token/64] &^= 1 << (token % 64)
		}
	}
	if s.MayEnd() {
		for _, token := range s.plan.ends {
			m.Set(token)
		}
	}
	if !s.MustEnd() && !slices.ContainsFunc(m, func(word uint64) bool { return word != 0 }) {
		return errors.New("the model has no token for a character that the answer needs; leave it out of the schema, the choices or the tools")
	}
	return nil
}

func (s State) unite(m grammar.Mask) {
	first := true
	for _, w := range s.ways {
		switch {
		case !w.alive:
		case first:
			w.Mask(m)
			first = false
		default:
			other := s.plan.NewMask()
			w.Mask(other)
			for i, word := range other {
				m[i] |= word
			}
		}
	}
}

// Forced returns the bytes that must come next. It has none while the answer can go more than one way.
func (s State) Forced() string {
	if s.part != Bound || s.alive() != 1 {
		return ""
	}
	return s.ways[slices.IndexFunc(s.ways[:], func(w way) bool { return w.alive })].Forced()
}
