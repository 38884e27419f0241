package state

import (
	"iter"
	"slices"
)

// Text is the state of one text, until Close. It grows by Reserve, a step that writes to its Pages, and Append.
type Text struct {
	pool   *Pool
	root   *block
	blocks []*block
	length int
	// settled is the least that it can be truncated to. It holds the pages that the token there sees, and all later ones.
	settled int

	snapshots []*page // from there on, in order. The last is at its length.
	reserved  []*page // those that the next step writes
	parting   int     // where an earlier text went another way, if that has no snapshot yet; or 0
}

// Open returns a text that starts with as much of a prefix as the pool has for a key. It is settled there.
func (p *Pool) Open(key Key, prefix []int) *Text {
	for {
		p.sweep()
		root := p.root(key)
		last, length := p.longest(key, root, prefix, 0, make([]int, len(p.kinds)))
		t := &Text{pool: p, root: root, blocks: make([]*block, PagesFor(length)), length: length, settled: length}
		for i := range slices.Backward(t.blocks) {
			t.blocks[i], last = last, last.parent
		}
		if t.carries() {
			t.resume(prefix)
		}
		if t.hold() {
			return t
		}
	}
}

// hold makes a new text a user of its blocks and pages. If a page has just been taken away, it closes the text.
func (t *Text) hold() bool {
	t.root.texts++
	for _, b := range t.blocks {
		b.texts++
	}
	pages := slices.Collect(t.held())
	for i, pg := range pages {
		if !t.pool.use(pg) {
			t.closeWith(pages[:i])
			return false
		}
	}
	return true
}

func (t *Text) kinds() iter.Seq2[int, Kind] { return t.pool.kindsOf(t.root.key) }

// held gives the pages that the text holds, from its start, and then its snapshots.
func (t *Text) held() iter.Seq[*page] {
	return func(yield func(*page) bool) {
		for _, pages := range []iter.Seq[*page]{t.heldFrom(0), slices.Values(t.snapshots), slices.Values(t.reserved)} {
			for pg := range pages {
				if !yield(pg) {
					return
				}
			}
		}
	}
}

func (t *Text) heldFrom(first int) iter.Seq[*page] {
	return func(yield func(*page) bool) {
		for index := first; index < len(t.blocks); index++ {
			for kind, k := range t.kinds() {
				if index >= k.firstPage(t.settled) && !yield(t.blocks[index].pages[kind]) {
					return
				}
			}
		}
	}
}

// Len returns how many tokens the text holds.
func (t *Text) Len() int { return t.length }

// Fork returns a second text with the same tokens. They share their pages, and each copies the last before it writes there.
func (t *Text) Fork() *Text {
	fork := *t
	fork.blocks = slices.Clone(t.blocks[:PagesFor(t.length)])
	fork.snapshots, fork.reserved = slices.Clone(t.snapshots), nil
	fork.hold()
	return &fork
}

// ForkOver is Fork, and discards another text of the same key. If that one ends in a page of its own, at the same place in
// the text, the fork takes it as its copy. The beams of a search differ in a few tokens, so only those are copied.
func (t *Text) ForkOver(ended *Text) *Text {
	defer ended.Discard()
	fork, index, count := t.Fork(), t.length/PageTokens, t.length%PageTokens
	if count == 0 || ended.length != t.length || len(ended.blocks) != index+1 {
		return fork
	}
	spare, same := ended.blocks[index], 0
	if spare.texts > 1 || len(spare.children) > 0 || len(spare.snapshots) > 0 {
		return fork
	} else if from := t.blocks[index]; spare.parent == from.parent {
		same = Shared(spare.tokens, from.tokens[:count])
	}
	pages := slices.Collect(ended.heldFrom(index))
	for _, pg := range pages {
		t.pool.detach(pg)
	}
	ended.cutWith(index, nil)
	fork.moveLastBlock(pages, same)
	return fork
}

// Reserve makes the text ready to grow to a length. It must come before each write. Its error is ErrFull or the memory's.
func (t *Text) Reserve(length int) error {
	if err := t.ownLastBlock(); err != nil {
		return err
	}
	for len(t.blocks) < PagesFor(length) {
		pages, err := t.takePages()
		if err != nil {
			return err
		}
		t.add(pages)
	}
	if !t.carries() || length == t.length {
		return nil
	}
	t.rewind(t.length)
	_, err := t.reserveSnapshot(length)
	return err
}

// takePages returns a new page of each kind.
func (t *Text) takePages() (pages []*page, _ error) {
	for kind := range t.kinds() {
		pg, err := t.pool.take(kind)
		if err != nil {
			for _, taken := range pages {
				t.pool.free(taken)
			}
			return nil, err
		}
		pages = append(pages, pg)
	}
	return pages, nil
}

func (t *Text) add(pages []*page) *block {
	parent := t.root
	if len(t.blocks) > 0 {
		parent = t.blocks[len(t.blocks)-1]
	}
	b := t.pool.newBlock(parent)
	for _, pg := range pages {
		b.attach(pg)
	}
	t.blocks = append(t.blocks, b)
	return b
}

// ownLastBlock copies the block that the next token goes into, if writing there would spoil another text.
func (t *Text) ownLastBlock() error {
	index, count := t.length/PageTokens, t.length%PageTokens
	if count == 0 {
		return nil
	}
	from := t.blocks[index]
	if from.texts == 1 && len(from.tokens) == count {
		return nil
	}
	t.cut(index + 1)
	pages, err := t.takePages()
	if err != nil && from.texts > 1 {
		return err
	} else if err != nil { // The other text has ended, and there is no room to keep it.
		t.pool.shorten(from, t.length)
		return nil
	}
	t.moveLastBlock(pages, 0)
	return nil
}

// moveLastBlock gives the tokens of the last block some pages of their own, which have the first few already.
func (t *Text) moveLastBlock(pages []*page, same int) {
	index, count := t.length/PageTokens, t.length%PageTokens
	from := t.blocks[index]
	for _, pg := range pages {
		pg.CopyFrom(from.pages[pg.kind].Page, same, count)
	}
	tokens := slices.Clone(from.tokens[:count])
	t.cut(index)
	t.add(pages).tokens = tokens
}

// Pages returns, for each kind, the pages that the tokens up to a reserved length are written to, after those that they see.
func (t *Text) Pages(length int) (lists [][]Page) {
	for kind, k := range t.kinds() {
		blocks := t.blocks[k.firstPage(t.length):PagesFor(length)]
		list := make([]Page, len(blocks))
		for i, b := range blocks {
			list[i] = b.pages[kind].Page
		}
		lists = append(lists, list)
	}
	return lists
}

// Append records that the next tokens' keys and values have been written.
func (t *Text) Append(tokens []int) {
	for _, token := range tokens {
		b := t.blocks[t.length/PageTokens]
		b.tokens = append(b.tokens, token)
		t.length++
	}
	t.appendSnapshots()
}

// Truncate takes back the tokens past a length, and any room that was reserved. It cannot go back past where the text settled.
// Where a text has snapshots, it goes back to the last that the length has room for.
func (t *Text) Truncate(length int) {
	if length < t.settled || length > t.length {
		panic("ndtorch: a text is truncated to a length that it does not hold")
	}
	length = t.rewind(length)
	cutsTokens := length < t.length
	t.length = length
	if index, count := length/PageTokens, length%PageTokens; cutsTokens && count > 0 && t.blocks[index].texts == 1 {
		// What is taken back is not worth a copy of the block.
		t.cut(index + 1)
		t.pool.shorten(t.blocks[index], length)
	}
	t.cut(PagesFor(length))
}

// Settle promises that the text's tokens will not be taken back. It lets go of the pages that have left their window.
func (t *Text) Settle() {
	for kind, k := range t.kinds() {
		for _, b := range t.blocks[k.firstPage(t.settled):k.firstPage(t.length)] {
			// Another text may share only the start of this one, unless the key is private.
			t.pool.release(b.pages[kind], !t.root.key.private)
		}
	}
	t.settled = t.length
	t.settleSnapshots()
}

// cut lets go of all but the first blocks.
func (t *Text) cut(keep int) {
	if keep < len(t.blocks) {
		t.cutWith(keep, slices.Collect(t.heldFrom(keep)))
	}
}

// cutWith goes from the end, so that the pool frees a text's last page first.
func (t *Text) cutWith(keep int, held []*page) {
	for _, pg := range slices.Backward(held) {
		t.pool.release(pg, true)
	}
	for _, b := range slices.Backward(t.blocks[keep:]) {
		b.texts--
		t.pool.prune(b)
	}
	t.blocks = t.blocks[:keep]
}

// Close gives the pages back. A later text may go on from its end.
func (t *Text) Close() {
	for _, pg := range t.snapshots {
		t.keep(pg)
	}
	t.Discard()
}

// Discard is Close for a text that no other will go on from.
func (t *Text) Discard() { t.closeWith(slices.Collect(t.held())) }

func (t *Text) closeWith(held []*page) {
	t.cutWith(0, held)
	t.root.texts--
	t.pool.prune(t.root)
}
