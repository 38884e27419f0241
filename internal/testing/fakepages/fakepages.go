// Package fakepages is memory for testing a pool of pages. A page holds a number for each token.
package fakepages

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/decode/state"
)

// Memory makes pages, and takes offered ones away as the allocator does. It is not safe to share.
type Memory struct {
	// Refuse, unless nil, is asked before a page is made.
	Refuse func() error
	// Unlucky, unless nil, is asked before a page is claimed whether it has just been taken away.
	Unlucky func() bool
	// Live counts the pages that hold memory.
	Live    int
	offered []*Page
}

// Page panics at any use that the pool must not make.
type Page struct {
	memory         *Memory
	places         *[state.PageTokens]int // nil once its memory is gone
	offered, freed bool
}

// NewPage returns a page of any kind.
func (m *Memory) NewPage(int) (state.Page, error) {
	if m.Refuse != nil {
		if err := m.Refuse(); err != nil {
			return nil, err
		}
	}
	m.Live++
	return &Page{memory: m, places: new([state.PageTokens]int)}, nil
}

// TakeOldest takes an offered page away, if there is one.
func (m *Memory) TakeOldest() bool {
	if len(m.offered) == 0 {
		return false
	}
	m.offered[0].places = nil
	m.offered = m.offered[1:]
	m.Live--
	return true
}

// Place returns where a token's number lies, in pages that start with the first that the token at `start` sees.
func Place(pages []state.Page, kind state.Kind, start, token int) *int {
	return &pages[token/state.PageTokens-Oldest(kind, start)/state.PageTokens].(*Page).use()[token%state.PageTokens]
}

// Carry checks that a step's snapshots go on from one digest of a text, and writes those that follow. digests has one for
// each length of the text, from that before the step on. It reports whether the first was right.
func Carry(s state.Snapshots, start int, digests []int) bool {
	if (s.From == nil) != (start == 0) || s.From != nil && s.From.(*Page).use()[0] != digests[0] {
		return false
	}
	for i, to := range s.To {
		to.(*Page).use()[0] = digests[s.After[i]-start]
	}
	return true
}

// Oldest returns the first token that the one at a place sees.
func Oldest(kind state.Kind, place int) int {
	if kind.Window == 0 {
		return 0
	}
	return max(0, place+1-kind.Window)
}

func (p *Page) use() *[state.PageTokens]int {
	if p.offered || p.places == nil {
		panic("a page is used while it is on offer, or after it is gone")
	}
	return p.places
}

func (p *Page) CopyFrom(other state.Page, first, end int) {
	copy(p.use()[first:end], other.(*Page).use()[first:])
}

func (p *Page) Offer() {
	p.use()
	p.offered, p.memory.offered = true, append(p.memory.offered, p)
}

func (p *Page) Kept() bool { return p.places != nil }

func (p *Page) Claim() bool {
	if unlucky := p.memory.Unlucky; unlucky != nil && unlucky() {
		for p.Kept() {
			p.memory.TakeOldest()
		}
	}
	p.withdraw()
	return p.Kept()
}

func (p *Page) withdraw() {
	p.offered, p.memory.offered = false, slices.DeleteFunc(p.memory.offered, func(other *Page) bool { return other == p })
}

func (p *Page) Free() {
	if p.freed {
		panic("a page is freed twice")
	}
	p.withdraw()
	if p.Kept() {
		p.memory.Live--
	}
	p.places, p.freed = nil, true
}
