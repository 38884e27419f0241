package state

// PageTokens is how many tokens a page holds. cgo/kernels/table.h has it too.
const PageTokens = 64

// PagesFor returns how many pages hold so many tokens.
func PagesFor(tokens int) int { return (tokens + PageTokens - 1) / PageTokens }

// Role is what a text is to its request. The texts of each role have their own kinds of pages.
type Role int

const (
	// Answer is a text that the network writes, with its prompt.
	Answer Role = iota
	// Draft is the same text in the draft network.
	Draft
	// Source is another input that the answers attend to. An encoder writes all its pages at once.
	Source
	roles
)

// Kind is the pages of those layers that have the same window.
type Kind struct {
	Bytes  int64 // of a page
	Window int   // A token sees at most so many, itself included. With 0 it sees all.
	Role   Role  // of the texts that have such pages
	// Snapshot says that a page of this kind is a state of fixed size, and not some tokens'. A role has one such kind at most.
	Snapshot bool
}

// firstPage returns the first page that the token at a place sees.
func (k Kind) firstPage(place int) int {
	if k.Window == 0 {
		return 0
	}
	return max(0, place-k.Window+1) / PageTokens
}

// Kinds are a network's, whose texts have pages of each. A pool may also have those of its draft and its encoder.
type Kinds []Kind

// Bytes returns the size of a page's worth of tokens.
func (kinds Kinds) Bytes() (sum int64) {
	for _, k := range kinds {
		sum += k.Bytes
	}
	return sum - kinds.SnapshotBytes()
}

// SnapshotBytes returns the size of a snapshot, or 0 if the network keeps none.
func (kinds Kinds) SnapshotBytes() (sum int64) {
	for _, k := range kinds {
		if k.Snapshot {
			sum += k.Bytes
		}
	}
	return sum
}

// Need returns the most bytes that a text must hold on its way to a length, if it settles after each slice of at most so many tokens.
func (kinds Kinds) Need(length, slice int) (sum int64) {
	for _, k := range kinds {
		pages := PagesFor(length)
		if k.Snapshot { // A step reads one and writes one.
			pages = 2
		} else if k.Window > 0 && k.Window < length {
			pages = min(pages, 1+PagesFor(k.Window-2+slice))
		}
		sum += int64(pages) * k.Bytes
	}
	return sum
}
