// Package state decides which page holds the keys and values of which tokens. It keeps the pages of
// texts that have ended until it needs the room, so a text that starts like an earlier one starts
// where they differ. Nothing in it is safe to share.
package state

import (
	"container/list"
	"slices"

	"github.com/pkg/errors"
)

// PageTokens is how many tokens a page holds. cgo/kernels/pages.h has it too.
const PageTokens = 64

// PagesFor returns how many pages hold so many tokens.
func PagesFor(tokens int) int { return (tokens + PageTokens - 1) / PageTokens }

// ErrFull means that open texts hold the pages that were asked for.
var ErrFull = errors.New("the cache of keys and values is full")

// Memory holds the pages, which are numbered from 0.
type Memory interface {
	// Grow adds the next page.
	Grow() error
	// Copy gives one page the contents of another.
	Copy(to, from int)
}

// Pages form a tree, in which each follows the one that holds the tokens before its own. Only a full
// page is followed or shared, so a page is written by one text alone.
type page struct {
	number   int
	tokens   []int
	parent   *page
	children []*page
	users    int
	idle     *list.Element // nil while it has users
}

// Pool is a bounded number of pages.
type Pool struct {
	memory      Memory
	limit, made int
	root        page
	// idle has the pages that no text uses, the first to be reused first. A page comes before its parent.
	idle list.List
}

// NewPool returns a pool that makes up to limit pages, as it needs them.
func NewPool(limit int, memory Memory) *Pool { return &Pool{memory: memory, limit: limit} }

// Pages returns how many pages have been made, and how many of those belong to open texts.
func (p *Pool) Pages() (made, inUse int) { return p.made, p.made - p.idle.Len() }

func (p *Pool) use(pg *page) {
	if pg.users++; pg.idle != nil {
		p.idle.Remove(pg.idle)
		pg.idle = nil
	}
}

func (p *Pool) release(pg *page) {
	if pg.users--; pg.users > 0 {
		return
	}
	if pg.idle = p.idle.PushBack(pg); len(pg.tokens) == 0 {
		p.idle.MoveToFront(pg.idle)
	}
}

// take returns an empty page. It gives up what an idle one holds only if it cannot make another.
func (p *Pool) take() (*page, error) {
	var pg *page
	if first := p.idle.Front(); first != nil {
		pg = first.Value.(*page)
	}
	if pg == nil || len(pg.tokens) > 0 {
		err := ErrFull
		if p.made < p.limit {
			err = p.memory.Grow()
		}
		if err == nil {
			pg = &page{number: p.made}
			p.made++
		} else if pg == nil {
			return nil, err
		}
	}
	if pg.parent != nil {
		pg.parent.children = slices.DeleteFunc(pg.parent.children, func(child *page) bool { return child == pg })
	}
	pg.parent, pg.tokens = nil, pg.tokens[:0]
	p.use(pg)
	return pg, nil
}

// Shared returns how many tokens two texts start with in common.
func Shared(a, b []int) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// closest returns the child that shares the most with some tokens, and how many that is.
func (pg *page) closest(tokens []int) (best *page, count int) {
	for _, child := range pg.children {
		if n := Shared(child.tokens, tokens); n > count {
			best, count = child, n
		}
	}
	return best, count
}

// Text is the pages of one text, until Close.
type Text struct {
	pool    *Pool
	pages   []*page
	numbers []int
	length  int
}

// Open returns a text that holds as much of a prefix as the pool has, and has room for `room` tokens in
// all, which are at least as many. Its error is ErrFull or the memory's.
func (p *Pool) Open(prefix []int, room int) (*Text, error) {
	t := &Text{pool: p}
	next, count := p.root.closest(prefix)
	for ; count == PageTokens; next, count = next.closest(prefix[t.length:]) {
		p.use(next)
		t.add(next)
		t.length += count
	}
	err := ErrFull
	if _, inUse := p.Pages(); inUse+PagesFor(room)-len(t.pages) <= p.limit {
		if err = t.continueWith(next, prefix[t.length:][:count]); err == nil {
			err = t.Reserve(room)
		}
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// continueWith adds the first tokens of a page that is not to be shared.
func (t *Text) continueWith(from *page, tokens []int) error {
	if from == nil {
		return nil
	}
	if from.users == 0 && len(from.tokens) == len(tokens) { // Nothing is lost by writing on.
		t.pool.use(from)
		t.add(from)
		t.length += len(tokens)
		return nil
	}
	if err := t.Reserve(t.length + 1); err != nil {
		return err
	}
	if own := t.pages[len(t.pages)-1]; own != from {
		t.pool.memory.Copy(own.number, from.number)
	}
	t.Append(tokens)
	return nil
}

func (t *Text) add(pg *page) { t.pages, t.numbers = append(t.pages, pg), append(t.numbers, pg.number) }

// Len returns how many tokens the text holds.
func (t *Text) Len() int { return t.length }

// Reserve makes room for so many tokens in all. Its error is ErrFull or the memory's.
func (t *Text) Reserve(room int) error {
	for len(t.pages) < PagesFor(room) {
		pg, err := t.pool.take()
		if err != nil {
			return err
		}
		t.add(pg)
	}
	return nil
}

// Pages returns the numbers of the pages for the first tokens, for which there must be room.
func (t *Text) Pages(tokens int) []int { return t.numbers[:PagesFor(tokens)] }

// Append records that the next tokens' keys and values have been written.
func (t *Text) Append(tokens []int) {
	for _, token := range tokens {
		index := t.length / PageTokens
		pg := t.pages[index]
		if pg.parent == nil {
			if pg.parent = &t.pool.root; index > 0 {
				pg.parent = t.pages[index-1]
			}
			pg.parent.children = append(pg.parent.children, pg)
		}
		pg.tokens = append(pg.tokens, token)
		t.length++
	}
}

// Close gives the pages back.
func (t *Text) Close() {
	for _, pg := range slices.Backward(t.pages) {
		t.pool.release(pg)
	}
	t.pages, t.numbers = nil, nil
}
