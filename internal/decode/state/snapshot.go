package state

import "slices"

// Some networks keep a state of fixed size, which each token changes. A snapshot is that state after so many tokens. A step
// reads one and writes others, and none is written twice. So texts can share one, and a step that fails spoils nothing. A text
// can go on, or be taken back, only where there is one.
//
// A snapshot is a page of its own kind. It has a block only if the tree keeps it for later texts.

// Snapshots are those of one text in a step.
type Snapshots struct {
	From Page // nil at the start of a text
	// To has those to write, and After how many of the text's tokens each follows. The last follows the step's own.
	To    []Page
	After []int
}

const (
	// leastDetour is the fewest tokens that are worth a snapshot where two texts part.
	leastDetour = 16
	// The next prompt often parts from this one near its end: in a template's last words, or where a question starts. Snapshots
	// lie one token before the end, and then at distances that start here and grow by a factor.
	nearEnd, endSpacing = 8, 4
)

// snapshotKind returns the kind of a key's snapshots, or -1 if its texts have none.
func (p *Pool) snapshotKind(key Key) int {
	return slices.IndexFunc(p.kinds, func(k Kind) bool { return k.Snapshot && k.Role == key.role })
}

func (t *Text) carries() bool { return t.pool.snapshotKind(t.root.key) >= 0 }

// spacing returns how many tokens' pages are as large as a snapshot, in whole pages.
func (t *Text) spacing() int {
	var pages int64
	for _, k := range t.kinds() {
		pages += k.Bytes
	}
	const most = 64
	snapshot := t.pool.kinds[t.pool.snapshotKind(t.root.key)].Bytes
	return PageTokens * int(min((snapshot+pages-1)/max(pages, 1), most))
}

// reserveSnapshot adds one for the next step to write.
func (t *Text) reserveSnapshot(after int) (*page, error) {
	i, found := slices.BinarySearchFunc(t.reserved, after, func(pg *page, after int) int { return pg.after - after })
	if !found {
		pg, err := t.pool.take(t.pool.snapshotKind(t.root.key))
		if err != nil {
			return nil, err
		}
		pg.after, pg.lasting = after, false
		t.reserved = slices.Insert(t.reserved, i, pg)
	}
	return t.reserved[i], nil
}

// Foresee may follow [Text.Reserve]. As far as there is room, it adds the snapshots that could save work later: for
// prompts like this text's, and for taking back the tokens after those that are certain.
func (t *Text) Foresee(prompt, certain int) {
	if len(t.reserved) == 0 {
		return
	}
	spacing := t.spacing()
	for after := t.reserved[len(t.reserved)-1].after; after > t.length; after-- {
		lasting := !t.root.key.private && (after%spacing == 0 || after == t.parting || liesNearEnd(prompt-after, spacing))
		// A large one for each guess would cost more than to compute the right guesses again.
		if !lasting && after != certain && (after < certain || spacing > PageTokens) {
			continue
		}
		pg, err := t.reserveSnapshot(after)
		if err != nil {
			return
		}
		pg.lasting = lasting
	}
}

func liesNearEnd(distance, spacing int) bool {
	for near := nearEnd; near < spacing/2; near *= endSpacing {
		if distance == near {
			return true
		}
	}
	return distance == 1
}

// Snapshots returns those of the step that was reserved. It has none if the network keeps none.
func (t *Text) Snapshots() (s Snapshots) {
	if len(t.snapshots) > 0 {
		s.From = t.snapshots[len(t.snapshots)-1].Page
	}
	for _, pg := range t.reserved {
		s.To, s.After = append(s.To, pg.Page), append(s.After, pg.after)
	}
	return s
}

// appendSnapshots records that the reserved ones have been written.
func (t *Text) appendSnapshots() {
	for _, pg := range t.reserved {
		if pg.lasting {
			t.keep(pg)
		}
	}
	t.snapshots, t.reserved = append(t.snapshots, t.reserved...), nil
}

// keep puts one of the text's snapshots in the tree, unless that has its like.
func (t *Text) keep(pg *page) {
	b := t.blocks[(pg.after-1)/PageTokens]
	if pg.block == nil && !slices.ContainsFunc(b.snapshots, func(other *page) bool { return other.after == pg.after }) {
		pg.block, b.snapshots = b, append(b.snapshots, pg)
	}
}

// rewind lets go of the snapshots past a length, and returns the length that the text can then go on from.
func (t *Text) rewind(length int) int {
	if !t.carries() {
		return length
	}
	kept := len(t.snapshots)
	for kept > 0 && t.snapshots[kept-1].after > length {
		kept--
	}
	t.pool.releaseSnapshots(t.reserved)
	t.pool.releaseSnapshots(t.snapshots[kept:])
	t.snapshots, t.reserved = t.snapshots[:kept], nil
	if kept == 0 {
		return 0
	}
	return t.snapshots[kept-1].after
}

// settleSnapshots lets go of all but the last.
func (t *Text) settleSnapshots() {
	if last := len(t.snapshots) - 1; last > 0 {
		t.pool.releaseSnapshots(t.snapshots[:last])
		t.snapshots = []*page{t.snapshots[last]}
	}
}

func (p *Pool) releaseSnapshots(list []*page) {
	for _, pg := range list {
		p.release(pg, true)
	}
}

// dropSnapshots takes those past a length out of a block. A text that has copied the block may still hold one; drop gets the others.
func (p *Pool) dropSnapshots(b *block, length int, drop func(*page)) {
	for _, pg := range slices.Clone(b.snapshots) {
		switch {
		case pg.after <= length:
		case pg.users > 0:
			p.detach(pg)
		default:
			drop(pg)
		}
	}
}

// latestSnapshot returns the last one in a block that a length has room for, or nil.
func (b *block) latestSnapshot(length int) (latest *page) {
	for _, pg := range b.snapshots {
		if pg.after <= length && (latest == nil || pg.after > latest.after) {
			latest = pg
		}
	}
	return latest
}

// shared returns the most of a prefix that any text below a block has had.
func (b *block) shared(prefix []int) (most int) {
	for _, child := range b.children {
		n := Shared(child.tokens, prefix)
		if n == PageTokens {
			n += child.shared(prefix[n:])
		}
		most = max(most, n)
	}
	return most
}

// resume gives a new text the snapshot at its end, and notes where it parts from earlier texts if that is much later.
func (t *Text) resume(prefix []int) {
	if t.length > 0 {
		t.snapshots = []*page{t.blocks[len(t.blocks)-1].latestSnapshot(t.length)}
	}
	if parting := t.root.shared(prefix); parting >= t.length+leastDetour {
		t.parting = parting
	}
}
