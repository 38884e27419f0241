// Package state decides which page holds the keys and values of which tokens. It keeps the pages of
// texts that have ended until their room is needed, so a text that starts like an earlier one with the
// same [Key] starts where they differ. Nothing in it is safe to share.
package state

import (
	"container/list"
	"iter"
	"slices"

	"github.com/pkg/errors"
)

// ErrFull means that open texts hold the pages that were asked for.
var ErrFull = errors.New("the cache of keys and values is full")

// Memory makes pages.
type Memory interface {
	// NewPage returns a page of one of the pool's kinds.
	NewPage(kind int) (Page, error)
}

// Page is the memory for some tokens. From Offer until Claim, the rest of the process may take it away,
// and takes pages in the order in which they were offered.
type Page interface {
	// CopyFrom copies the tokens from first up to end. Those before them are the same already, and those after do not matter.
	CopyFrom(other Page, first, end int)
	Offer()
	// Kept reports whether an offered page is still there.
	Kept() bool
	// Claim takes an offered page back, if it is still there.
	Claim() bool
	// Free is the last call, whatever became of the page.
	Free()
}

type page struct {
	Page
	block *block
	kind  int
	users int
	idle  *list.Element // nil while it has users
	mark  uint64        // of the last sum that counted it

	after   int  // For a snapshot: how many tokens it follows,
	lasting bool // and whether the tree is to keep it.
}

// Pool is a bounded amount of pages.
type Pool struct {
	kinds  Kinds
	memory Memory
	roots  map[Key]*block
	// idle has the pages that no text uses, the first to be freed first. They are on offer.
	idle list.List
	// blank has those of them that hold no text. They spare a new page the faults of fresh memory.
	blank []*page

	limit, bytes, idleBytes int64
	sums                    uint64
}

// NewPool returns a pool that makes up to limit bytes of pages, as it needs them.
func NewPool(kinds Kinds, limit int64, memory Memory) *Pool {
	return &Pool{kinds: kinds, limit: limit, memory: memory, roots: map[Key]*block{}}
}

// kindsOf gives the kinds of pages, but for snapshots, that a key's texts have, with their places among the pool's.
func (p *Pool) kindsOf(key Key) iter.Seq2[int, Kind] {
	return func(yield func(int, Kind) bool) {
		for kind, k := range p.kinds {
			if k.Role == key.role && !k.Snapshot && !yield(kind, k) {
				return
			}
		}
	}
}

// Limit returns the most bytes that the pool takes.
func (p *Pool) Limit() int64 { return p.limit }

// Bytes returns the size of all pages, and of those that open texts hold.
func (p *Pool) Bytes() (all, inUse int64) {
	p.sweep()
	return p.bytes, p.bytes - p.idleBytes
}

// Held returns the size of the pages that some texts hold. A page that they share counts once,
// unless a text ends inside it: that one needs a copy to go on.
func (p *Pool) Held(texts ...*Text) (bytes int64) {
	p.sums++
	for _, t := range texts {
		for pg := range t.held() {
			if !p.kinds[pg.kind].Snapshot && t.length%PageTokens > 0 && pg.block == t.blocks[t.length/PageTokens] {
				bytes += p.kinds[pg.kind].Bytes
			} else if pg.mark != p.sums {
				pg.mark = p.sums
				bytes += p.kinds[pg.kind].Bytes
			}
		}
	}
	return bytes
}

// Forget drops what is kept, in any role, for a key that no open text has. Its pages serve other texts, until FreeBlank.
func (p *Pool) Forget(key Key) {
	for role := range roles {
		if root := p.roots[key.As(role)]; root != nil {
			p.below(root, func(pg *page) {
				p.detach(pg)
				p.blank = append(p.blank, pg)
			})
		}
	}
}

// FreeBlank frees the pages that hold no text.
func (p *Pool) FreeBlank() {
	for len(p.blank) > 0 {
		p.free(p.blank[0])
	}
}

// Clear frees the pages that no open text holds.
func (p *Pool) Clear() {
	for p.idle.Len() > 0 {
		p.free(p.oldest())
	}
}

func (p *Pool) oldest() *page { return p.idle.Front().Value.(*page) }

// sweep forgets the pages that the process has taken away.
func (p *Pool) sweep() {
	for p.idle.Len() > 0 && !p.oldest().Kept() {
		p.free(p.oldest())
	}
}

// take returns a new page with one user. It gives up idle ones if the pool has no room for it.
func (p *Pool) take(kind int) (*page, error) {
	size := p.kinds[kind].Bytes
	if p.bytes-p.idleBytes+size > p.limit {
		return nil, ErrFull
	}
	for i := len(p.blank) - 1; i >= 0; i-- {
		if pg := p.blank[i]; pg.kind == kind && p.use(pg) {
			return pg, nil
		}
	}
	if p.bytes+size > p.limit { // They go before any that holds a text.
		p.FreeBlank()
	}
	for p.bytes+size > p.limit {
		oldest := p.oldest()
		if oldest.kind != kind {
			p.free(oldest)
		} else if p.use(oldest) { // Freeing it and making another would leave holes in the heap.
			p.detach(oldest)
			return oldest, nil
		}
	}
	memory, err := p.memory.NewPage(kind)
	if err != nil {
		return nil, err
	}
	p.bytes += size
	return &page{Page: memory, kind: kind, users: 1}, nil
}

// use adds a user to a page, unless it has been taken away.
func (p *Pool) use(pg *page) bool {
	if pg.idle != nil && !pg.Claim() {
		p.free(pg)
		return false
	}
	p.wake(pg)
	pg.users++
	return true
}

// release takes a user from a page. If that was the last, the page is kept only if it may be wanted again.
func (p *Pool) release(pg *page, wanted bool) {
	pg.users--
	switch {
	case pg.users > 0:
	case pg.block == nil: // Each step wants another snapshot.
		p.offer(pg)
		p.blank = append(p.blank, pg)
	case wanted && len(pg.block.tokens) > 0:
		p.offer(pg)
	default:
		p.free(pg)
	}
}

func (p *Pool) offer(pg *page) {
	pg.Offer()
	pg.idle = p.idle.PushBack(pg)
	p.idleBytes += p.kinds[pg.kind].Bytes
}

func (p *Pool) wake(pg *page) {
	if pg.idle != nil {
		p.idle.Remove(pg.idle)
		pg.idle = nil
		p.idleBytes -= p.kinds[pg.kind].Bytes
		if pg.block == nil {
			p.blank = without(p.blank, pg)
		}
	}
}

func (p *Pool) free(pg *page) {
	p.wake(pg)
	pg.Free()
	p.bytes -= p.kinds[pg.kind].Bytes
	p.detach(pg)
}

// detach takes a page from the block whose tokens it held.
func (p *Pool) detach(pg *page) {
	if b := pg.block; b != nil {
		b.pages[pg.kind], b.snapshots, pg.block = nil, without(b.snapshots, pg), nil
		p.prune(b)
	}
}

func without(pages []*page, pg *page) []*page {
	return slices.DeleteFunc(pages, func(other *page) bool { return other == pg })
}
