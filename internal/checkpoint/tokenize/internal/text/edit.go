package text

import "unicode/utf8"

// Edit is one character of a rewritten text. Python finds sources by counting
// characters, not by following them, so offsets match only if they are counted the same way.
type Edit struct {
	Rune rune
	// Change is 1 for an inserted character, 0 for one that replaces the next old
	// character, and -n for one that also removes the n after that.
	Change int32
}

// Edits returns an empty list to fill and pass to Apply.
func (a *Arena) Edits(size int) []Edit {
	if cap(a.edits) < size {
		a.edits = make([]Edit, 0, size+size/8)
	}
	return a.edits[:0]
}

// Apply returns the text that edits spell, with its sources taken from t.
func (a *Arena) Apply(t Text, edits []Edit) Text {
	a.edits = edits
	a.Begin(len(t.Bytes))
	i := 0
	for _, edit := range edits {
		if edit.Change > 0 || i == len(t.Bytes) {
			a.Rune(edit.Rune, t.Before(i))
			continue
		}
		a.Rune(edit.Rune, t.From[i])
		for range 1 - edit.Change {
			_, size := utf8.DecodeRune(t.Bytes[i:])
			i += size
		}
	}
	return a.End()
}
