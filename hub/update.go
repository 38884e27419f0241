package hub

import (
	"context"
	"slices"
	"sync"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"
)

const parallelRequests = 8

// An update brings one commit into the cache. It asks for each file by name
// instead of listing them, since every mirror serves files and not all serve the API.
type update struct {
	hub    *client
	store  cache
	commit string

	mu     sync.Mutex
	needed map[string]remoteFile // those that the hub has and the snapshot lacks
}

func newUpdate(hub *client, store cache, commit string) *update {
	return &update{hub: hub, store: store, commit: commit, needed: map[string]remoteFile{}}
}

// run links nothing until every blob is there, and moves the revision last. So a
// fetch that fails leaves no folder that looks whole, and the older commit in use.
func (u *update) run(ctx context.Context, revision string) (string, error) {
	names, err := selectFiles(ctx, u)
	if errors.As(err, new(lacking)) {
		return "", advised{err, "choose a model or a revision that is published for PyTorch, with all its files"}
	} else if err != nil {
		return "", err
	}
	var files []remoteFile
	for _, name := range names {
		if file, ok := u.needed[name]; ok {
			files = append(files, file)
		}
	}
	if err := u.downloadAll(ctx, files); err != nil {
		return "", err
	}
	for _, file := range files {
		if err := u.store.link(u.commit, file.name, file.etag); err != nil {
			return "", err
		}
	}
	if err := u.store.setCommit(revision, u.commit); err != nil {
		return "", err
	}
	return u.store.snapshot(u.commit), nil
}

func (u *update) downloadAll(ctx context.Context, files []remoteFile) error {
	meter := &progress{report: u.hub.report}
	var downloads []download
	for _, file := range files {
		if d := (download{hub: u.hub, store: u.store, file: file}); !d.finished() {
			d.reached = meter.add(file.size)
			downloads = append(downloads, d)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for _, d := range downloads {
		group.Go(func() error { return d.run(ctx) })
	}
	return group.Wait()
}

func (u *update) filter(ctx context.Context, names []string) ([]string, error) {
	found := make([]string, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, name := range names {
		group.Go(func() error {
			exists, err := u.exists(ctx, name)
			if exists {
				found[i] = name
			}
			return errors.WithMessagef(err, "look up %s", name)
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(found, func(name string) bool { return name == "" }), err
}

func (u *update) exists(ctx context.Context, name string) (bool, error) {
	switch {
	case isFile(u.store.file(u.commit, name)):
		return true, nil
	case isFile(u.store.absence(u.commit, name)):
		return false, nil
	}
	file, err := u.hub.describe(ctx, u.commit, name)
	switch {
	case hasCode(err, codeNoFile):
		u.store.markAbsent(u.commit, name)
		return false, nil
	case isPlainNotFound(err): // A mirror may only be hiding the file, and Python would trust the mark for good.
		return false, nil
	case err != nil:
		return false, err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.needed[name] = file
	return true, nil
}

func (u *update) local(ctx context.Context, name string) (string, error) {
	file, ok := u.needed[name]
	if !ok {
		return u.store.file(u.commit, name), nil
	}
	return u.store.blob(file.etag), download{u.hub, u.store, file, func(int64) {}}.run(ctx)
}
