package hub

import (
	"context"
	"fmt"
	"io/fs"
	"os"

	"github.com/pkg/errors"
)

// findCached returns a revision's folder if the model in it is whole. Python
// takes files as it needs them, so an optional file may never have been asked
// for; certain says that none is in doubt.
func findCached(ctx context.Context, store cache, revision string) (dir string, certain bool, err error) {
	commit := store.commit(revision)
	if _, err := os.Stat(store.snapshot(commit)); commit == "" || err != nil {
		state := "is not in"
		if parts, _ := os.ReadDir(store.blob("")); len(parts) > 0 {
			state = "is missing or only partly downloaded in"
		}
		return "", false, notCached("revision %s %s the cache %s", revision, state, store.root)
	}
	from := &cachedSource{store: store, commit: commit, certain: true}
	if _, err := selectFiles(ctx, from); errors.As(err, new(lacking)) {
		return "", false, notCached("the copy in %s is only partly downloaded: %v", store.root, err)
	} else if err != nil {
		return "", false, err
	}
	return store.snapshot(commit), from.certain, nil
}

func notCached(format string, args ...any) error {
	return classified{fmt.Sprintf(format, args...), fs.ErrNotExist}
}

// cachedSource is what the cache has of a commit.
type cachedSource struct {
	store   cache
	commit  string
	certain bool
}

func (c *cachedSource) filter(_ context.Context, names []string) (found []string, _ error) {
	for _, name := range names {
		path := c.store.file(c.commit, name)
		if isFile(path) {
			found = append(found, name)
		} else if _, err := os.Readlink(path); err == nil { // Its blob was deleted.
			return nil, lacking(name)
		} else if !isFile(c.store.absence(c.commit, name)) {
			c.certain = false
		}
	}
	return found, nil
}

func (c *cachedSource) local(_ context.Context, name string) (string, error) {
	return c.store.file(c.commit, name), nil
}
