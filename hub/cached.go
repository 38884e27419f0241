package hub

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
)

// alwaysVerified is the size up to which a cached file is held to its checksum at every fetch. That covers
// the settings and the vocabularies in plain text, in which a loader cannot tell that the end is missing.
const alwaysVerified = 2 << 20

// A snapshot is what the cache has of a commit.
type snapshot struct {
	store  cache
	commit string
	sizes  sizes
	listed bool // The sizes name every file of the commit.
}

func (c cache) open(commit string) *snapshot {
	s := &snapshot{store: c, commit: commit}
	s.sizes, s.listed = c.readSizes(commit)
	return s
}

func (s *snapshot) dir() string { return s.store.snapshot(s.commit) }

// condition is the state of a file in a snapshot.
type condition int

const (
	notThere  condition = iota
	damaged             // It has the wrong size or checksum, or its blob was deleted.
	rewritten           // It is large, and its blob has been written to since it was linked.
	unsized             // It is large, and its right size is not known.
	sound
)

func (s *snapshot) examine(ctx context.Context, name string) condition {
	path := s.store.file(s.commit, name)
	link, err := os.Lstat(path)
	if err != nil || link.IsDir() {
		return notThere
	}
	content, err := os.Stat(path)
	size, sized := s.sizes[name]
	if err != nil || sized && size >= 0 && size != content.Size() {
		return damaged
	}
	blob, _ := os.Readlink(path) // Where Python cannot make links, its snapshots hold plain files.
	switch {
	case blob != "" && content.Size() <= alwaysVerified:
		if errors.Is(verifyFile(ctx, path, filepath.Base(blob)), errDamaged) {
			return damaged
		}
	case isRewritten(path):
		return rewritten
	case !sized:
		return unsized
	}
	return sound
}

// lacksForGood reports whether the commit is known to have no such file.
func (s *snapshot) lacksForGood(name string) bool {
	size, ok := s.sizes[name]
	if ok && size != notFound {
		return false
	}
	return s.listed || isFile(s.store.absence(s.commit, name))
}

// check returns an error unless the model is whole. Certain says that the hub could add nothing.
func (s *snapshot) check(ctx context.Context) (certain bool, err error) {
	if _, err := os.Stat(s.dir()); s.commit == "" || err != nil {
		state := "is not in"
		if parts, _ := os.ReadDir(s.store.blob("")); len(parts) > 0 {
			state = "is missing or only partly downloaded in"
		}
		return false, notCached("this revision %s the cache %s", state, s.store.root)
	}
	from := &cachedSource{ctx: ctx, FS: os.DirFS(s.dir()), snapshot: s, unknown: checkpoint.Unrecorded}
	if marks, _ := os.ReadDir(s.store.absence(s.commit, "")); len(marks) > 0 {
		from.unknown = checkpoint.Unasked
	}
	_, err = checkpoint.Select(from)
	if folder, _ := checkpoint.Open(nil, s.dir()); err != nil && folder != nil && !folder.HasWeights() {
		err = cmp.Or(folder.CheckNotGGUF(), err)
	}
	if errors.As(err, new(checkpoint.Lacking)) {
		return false, notCached("the copy in %s is only partly downloaded: %v", s.store.root, err)
	}
	return !from.doubted, err
}

func notCached(format string, args ...any) error {
	return classified{fmt.Sprintf(format, args...), fs.ErrNotExist}
}

// cachedSource answers for a snapshot without the hub.
type cachedSource struct {
	fs.FS
	ctx      context.Context
	snapshot *snapshot
	unknown  checkpoint.Presence // the answer for a file of which nothing is known
	doubted  bool
}

func (c *cachedSource) Look(names []string) ([]checkpoint.Presence, error) {
	answers := make([]checkpoint.Presence, len(names))
	for i, name := range names {
		state := c.snapshot.examine(c.ctx, name)
		size, recorded := c.snapshot.sizes[name]
		switch {
		case state == damaged:
			return nil, checkpoint.Lacking(name + ", whose content was cut short, changed or deleted")
		case state != notThere:
			answers[i] = checkpoint.Present
		case c.snapshot.lacksForGood(name):
			answers[i] = checkpoint.Absent
			continue
		case size == notFound:
			answers[i] = checkpoint.Absent
		case recorded:
			answers[i] = checkpoint.Missing
		default:
			answers[i] = c.unknown
		}
		c.doubted = c.doubted || state != sound
	}
	return answers, nil
}
