package checkpoint

import (
	"io/fs"
	"strings"
	"unicode"
)

// A Source is one commit of a published model, or the part of one that a cache has.
type Source interface {
	// Look says what is known of each of the files.
	Look(names []string) ([]Presence, error)
	// FS opens those that are Present.
	fs.FS
}

// Presence is what a source knows of a file. Each value gives more cause than the
// one before to fear that the model has a file that the source cannot give.
type Presence int

const (
	// Present is a file that can be read.
	Present Presence = iota
	// Absent is a file that the model does not have.
	Absent
	// Unrecorded is a file that a cache lacks, where it has no record of any that is absent.
	// Python may have asked for it: a mirror's refusal leaves no mark.
	Unrecorded
	// Unasked is a file that a cache lacks, where it records those that are absent. So nobody has asked for it.
	Unasked
	// Missing is a file that the model has and a cache lacks.
	Missing
)

// Whole is the Source for a folder that has all of its model.
type Whole struct{ fs.FS }

// Look finds each file Present or Absent.
func (w Whole) Look(names []string) ([]Presence, error) {
	answers := make([]Presence, len(names))
	for i, name := range names {
		if _, err := fs.Stat(w.FS, name); err != nil {
			answers[i] = Absent
		}
	}
	return answers, nil
}

// Lacking is the error for a source without something that decides a model's results. It names that thing.
type Lacking string

func (l Lacking) Error() string { return "it lacks " + string(l) }

// StaysInside reports whether a slash-separated name, joined to a folder, names something in it.
func StaysInside(name string) bool {
	return fs.ValidPath(name) && name != "." &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
}
