package hub

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/atomicfile"
)

// A cache is one model's part of huggingface_hub's cache:
//
//	models--OWNER--NAME/blobs/ETAG             a file's content
//	models--OWNER--NAME/blobs/ETAG.incomplete  the start of it
//	models--OWNER--NAME/snapshots/COMMIT/FILE  a relative link to a blob
//	models--OWNER--NAME/.no_exist/COMMIT/FILE  empty: the commit has no such file
//	models--OWNER--NAME/refs/REVISION          the commit of a branch or tag
//	models--OWNER--NAME/trees/COMMIT.json      every file of the commit, if Python has listed them
//	models--OWNER--NAME/.ndtorch/COMMIT.json   the sizes that the hub has given us
//	.locks/models--OWNER--NAME/ETAG.lock       held while a blob is written
type cache struct{ root, dir string }

func newCache(root, repo string) cache {
	return cache{root, filepath.Join(root, "models--"+strings.ReplaceAll(repo, "/", "--"))}
}

func (c cache) blob(etag string) string { return filepath.Join(c.dir, "blobs", etag) }

func (c cache) lock(etag string) string {
	return filepath.Join(c.root, ".locks", filepath.Base(c.dir), etag+".lock")
}

func (c cache) snapshot(commit string) string { return filepath.Join(c.dir, "snapshots", commit) }

func (c cache) file(commit, name string) string { return filepath.Join(c.snapshot(commit), name) }

func (c cache) absence(commit, name string) string {
	return filepath.Join(c.dir, ".no_exist", commit, name)
}

func (c cache) tree(commit string) string { return filepath.Join(c.dir, "trees", commit+".json") }

func (c cache) sizes(commit string) string { return filepath.Join(c.dir, ".ndtorch", commit+".json") }

func (c cache) ref(revision string) string { return filepath.Join(c.dir, "refs", revision) }

// commit returns what a revision was when it was last fetched, or "".
func (c cache) commit(revision string) string {
	if isCommit(revision) {
		return revision
	}
	text, _ := os.ReadFile(c.ref(revision))
	if commit := strings.TrimSpace(string(text)); isCommit(commit) {
		return commit
	}
	return ""
}

func (c cache) setCommit(revision, commit string) error {
	if c.commit(revision) == commit {
		return nil
	}
	path := c.ref(revision)
	err := makeParent(path)
	if err == nil {
		err = atomicfile.Write(path, []byte(commit))
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) { // The files are there, so a read-only cache serves.
		return nil
	}
	return c.explain(err)
}

// checkWritable spares a read-only cache the work of verifying blobs that it could not link.
func (c cache) checkWritable() error {
	if err := os.MkdirAll(c.dir, 0o777); err != nil {
		return c.explain(err)
	}
	trial, err := atomicfile.Scratch(c.dir)
	if err != nil {
		return c.explain(err)
	}
	return c.explain(trial.Close())
}

// markAbsent only saves a later request, so it may fail.
func (c cache) markAbsent(commit, name string) {
	if path := c.absence(commit, name); makeParent(path) == nil {
		_ = os.WriteFile(path, nil, 0o666)
	}
}

func (c cache) link(commit, name, etag string) error {
	path := c.file(commit, name)
	if err := makeParent(path); err != nil {
		return c.explain(err)
	}
	target, err := filepath.Rel(filepath.Dir(path), c.blob(etag))
	if err != nil {
		return errors.WithStack(err)
	}
	err = os.Symlink(target, path)
	if !errors.Is(err, fs.ErrExist) {
		return c.explain(err)
	}
	if old, _ := os.Readlink(path); old == target && !isRewritten(path) { // Another fetch has made it.
		return nil
	}
	return c.explain(atomicfile.Symlink(target, path))
}

// isRewritten reports whether a link's blob has been written to since the link was made.
func isRewritten(path string) bool {
	link, linkErr := os.Lstat(path)
	blob, blobErr := os.Stat(path)
	return linkErr == nil && blobErr == nil && blob.ModTime().After(link.ModTime())
}

// explain adds advice to an error in writing to the cache.
func (c cache) explain(err error) error {
	if err == nil {
		return nil
	}
	advice := "set HF_HUB_CACHE to a folder where you can make files and links"
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		advice = "free some space in " + c.root + " and fetch again, or set HF_HUB_CACHE to another disk"
	}
	return advised{err, advice}
}

// makeParent leaves permissions to the umask, as Python does, so that a group can share a cache.
func makeParent(path string) error { return os.MkdirAll(filepath.Dir(path), 0o777) }

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
