package state

import (
	"cmp"
	"slices"
)

// A block is up to a page's worth of tokens. The blocks of one key form a tree, in which each follows
// the one with the tokens before its own. A block outlives its pages while later ones have theirs,
// since those may be all that a window needs.
type block struct {
	tokens    []int
	pages     []*page // one for each kind; nil where it has been freed
	snapshots []*page // after some of its tokens
	parent    *block
	children  []*block
	texts     int // open ones that have it
	key       Key // of a root, which has no tokens and no parent
}

func (p *Pool) root(key Key) *block {
	if p.roots[key] == nil {
		p.roots[key] = &block{key: key}
	}
	return p.roots[key]
}

func (p *Pool) newBlock(parent *block) *block {
	b := &block{parent: parent, pages: make([]*page, len(p.kinds)), texts: 1}
	parent.children = append(parent.children, b)
	return b
}

func (b *block) attach(pg *page) { b.pages[pg.kind], pg.block = pg, b }

func (b *block) hasPages() bool {
	return len(b.snapshots) > 0 || slices.ContainsFunc(b.pages, func(pg *page) bool { return pg != nil })
}

// prune removes a block that has no use left, and then those before it that have none.
func (p *Pool) prune(b *block) {
	for ; b.texts == 0 && len(b.children) == 0 && !b.hasPages(); b = b.parent {
		if b.parent == nil {
			delete(p.roots, b.key)
			return
		}
		b.parent.children = slices.DeleteFunc(b.parent.children, func(child *block) bool { return child == b })
	}
}

// freeBelow frees all that follows a block. No open text may have any of it.
func (p *Pool) freeBelow(b *block) { p.below(b, p.free) }

// below visits the pages of all that follows a block, the last first. visit may detach them.
func (p *Pool) below(b *block, visit func(*page)) {
	for _, child := range slices.Clone(b.children) {
		p.below(child, visit)
		p.dropSnapshots(child, 0, visit)
		for _, pg := range child.pages {
			if pg != nil {
				visit(pg)
			}
		}
	}
}

// shorten ends a block, and all that the tree has after it, at a length of its texts. That lies inside it.
func (p *Pool) shorten(b *block, length int) {
	p.freeBelow(b)
	p.dropSnapshots(b, length, p.free)
	b.tokens = b.tokens[:length%PageTokens]
}

// Shared returns how many tokens two texts start with in common.
func Shared(a, b []int) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// longest returns the most of a prefix for which the pages that its next token sees are all there, with a snapshot if the
// network keeps them, and the block where that ends. It looks below a block that ends at `length`. For each kind, `whole` is
// the page from which none is missing up to there.
func (p *Pool) longest(key Key, b *block, prefix []int, length int, whole []int) (last *block, most int) {
	index := length / PageTokens
	// Several may match, where texts were computed side by side, or again after a page was freed.
	for _, child := range b.children {
		end := length + Shared(child.tokens, prefix[length:])
		if end == length {
			continue
		}
		stop := end
		if p.snapshotKind(key) >= 0 {
			stop = cmp.Or(child.latestSnapshot(end), &page{}).after
		}
		whole, usable, hopeful := slices.Clone(whole), true, true
		for kind, k := range p.kindsOf(key) {
			if child.pages[kind] == nil {
				whole[kind] = index + 1
			}
			usable = usable && whole[kind] <= k.firstPage(stop)
			hopeful = hopeful && whole[kind] <= k.firstPage(len(prefix))
		}
		if usable && stop > most {
			last, most = child, stop
		}
		if hopeful && end == length+PageTokens {
			if later, n := p.longest(key, child, prefix, end, whole); n > most {
				last, most = later, n
			}
		}
	}
	return last, most
}
