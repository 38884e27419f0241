package hub

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"sync"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
)

const (
	parallelQuestions = 24 // enough to ask for all of a folder's files at once
	parallelDownloads = 8
)

// An update brings one commit into the cache. It asks for each file by name
// instead of listing them, since every mirror serves files and not all serve the API.
type update struct {
	*snapshot
	ctx context.Context
	hub *client

	mu     sync.Mutex
	needed map[string]remoteFile // those that the hub has and the snapshot has no sound copy of
	learnt sizes
}

// fill links nothing until every blob is there, so an update that fails leaves no folder that looks whole.
func (s *snapshot) fill(ctx context.Context, hub *client) error {
	u := &update{snapshot: s, ctx: ctx, hub: hub, needed: map[string]remoteFile{}, learnt: sizes{}}
	names, err := checkpoint.Select(u)
	u.remember()
	if errors.As(err, new(checkpoint.Lacking)) {
		advice := advised{err, "choose a model or a revision that is published for PyTorch, with all its files"}
		if errors.Is(err, checkpoint.ErrNoWeights) {
			return hub.explainGGUF(ctx, s.commit, advice)
		}
		return advice
	} else if err != nil {
		return err
	}
	var files []remoteFile
	for _, name := range names {
		if file, ok := u.needed[name]; ok {
			files = append(files, file)
		}
	}
	if len(files) == 0 {
		return nil
	}
	if err := s.store.checkWritable(); err != nil {
		return err
	}
	if err := u.downloadAll(files); err != nil {
		return err
	}
	for _, file := range files {
		if err := s.store.link(s.commit, file.name, file.etag); err != nil {
			return err
		}
	}
	return nil
}

// remember keeps what the hub said, also if the update fails: it may show that the snapshot is not whole.
func (u *update) remember() {
	before := maps.Clone(u.sizes)
	maps.Copy(u.sizes, u.learnt)
	if !maps.Equal(before, u.sizes) {
		u.store.writeSizes(u.commit, u.sizes)
	}
}

func (u *update) downloadAll(files []remoteFile) error {
	meter := &progress{report: u.hub.report}
	var downloads []download
	for _, file := range files {
		if d := (download{hub: u.hub, store: u.store, file: file}); !d.finished(u.ctx) {
			d.reached = meter.add(file.size)
			downloads = append(downloads, d)
		}
	}
	group, ctx := errgroup.WithContext(u.ctx)
	group.SetLimit(parallelDownloads)
	for _, d := range downloads {
		group.Go(func() error { return d.run(ctx) })
	}
	return group.Wait()
}

// Look asks the hub about the files that the snapshot leaves in doubt.
func (u *update) Look(names []string) ([]checkpoint.Presence, error) {
	answers := make([]checkpoint.Presence, len(names))
	group, ctx := errgroup.WithContext(u.ctx)
	group.SetLimit(parallelQuestions)
	for i, name := range names {
		group.Go(func() (err error) {
			answers[i], err = u.ask(ctx, name)
			return errors.WithMessagef(err, "look up %s", name)
		})
	}
	return answers, group.Wait()
}

func (u *update) ask(ctx context.Context, name string) (checkpoint.Presence, error) {
	state := u.examine(ctx, name)
	switch {
	case state == sound:
		return checkpoint.Present, nil
	case state == notThere && u.lacksForGood(name):
		return checkpoint.Absent, nil
	}
	file, err := u.hub.describe(ctx, u.commit, name)
	size, recorded := u.sizes[name]
	exists := state != notThere || recorded && size != notFound

	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case hasCode(err, codeNoFile) && !exists:
		u.store.markAbsent(u.commit, name)
		return checkpoint.Absent, nil
	case isPlainNotFound(err) && !exists: // It gets no mark, which Python would trust for good.
		u.learnt[name] = notFound
		return checkpoint.Absent, nil
	case err != nil:
		return checkpoint.Missing, err
	}
	u.learnt[name] = file.size
	if state != unsized || !file.fits(u.store.file(u.commit, name)) {
		u.needed[name] = file
	}
	return checkpoint.Present, nil
}

// Open downloads a file that says which others there are.
func (u *update) Open(name string) (fs.File, error) {
	file, ok := u.needed[name]
	if !ok {
		return os.Open(u.store.file(u.commit, name))
	}
	if d := (download{u.hub, u.store, file, func(int64) {}}); !d.finished(u.ctx) {
		if err := d.run(u.ctx); err != nil {
			return nil, err
		}
	}
	return os.Open(u.store.blob(file.etag))
}
