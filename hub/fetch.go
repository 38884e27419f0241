package hub

import (
	"context"
	"log/slog"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file"
)

// Option configures a fetch.
type Option func(*settings)

// WithProgress has Fetch call report as it downloads, with the bytes that it has
// and the bytes that it needs in all. Calls do not overlap, and there are none
// if everything is cached. If a file has to be started again, done goes down.
func WithProgress(report func(done, total int64)) Option {
	return func(s *settings) { s.report = report }
}

// Fetch returns a local folder for "owner/name" or "owner/name@revision". The
// revision is a branch, a tag or a commit, and is "main" by default. Old names
// with no owner, such as "gpt2", work too.
//
// It downloads what the cache lacks, and checks it against the hub's checksums.
// A download that was cut goes on from where it stopped, in this call or a later
// one. A cached file that was cut short or changed is downloaded again.
//
// If the hub does not answer or refuses, or a newer commit cannot be stored, the
// cached model is returned, provided that it is whole. One that lacks a file that
// decides its results is an error, unless the model is known to have no such file.
//
// Any number of goroutines and processes may fetch at once. The folder belongs
// to the cache: do not change it.
//
// The error matches [io/fs.ErrNotExist] if there is no such model or revision,
// or if it is offline and the model is not cached. It matches
// [io/fs.ErrPermission] if the model is gated or the token is refused.
func Fetch(ctx context.Context, name string, opts ...Option) (dir string, err error) {
	dir, err = fetch(ctx, name, opts)
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return dir, errors.WithMessagef(err, "hub: fetch %q", name)
}

func fetch(ctx context.Context, name string, opts []Option) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	repo, revision, err := parseName(name)
	if err != nil && namesGGUF(name) {
		return "", errors.WithStack(file.ErrGGUF)
	} else if err != nil {
		return "", err
	}
	s, err := readSettings()
	if err != nil {
		return "", err
	}
	for _, opt := range opts {
		opt(&s)
	}
	store := newCache(s.cache, repo)
	cached := store.open(store.commit(revision))
	certain, cacheErr := cached.check(ctx)
	switch {
	case s.offline && errors.Is(cacheErr, file.ErrGGUF):
		return "", cacheErr
	case s.offline && cacheErr != nil:
		return "", advised{cacheErr, "fetch it once with a network, and without HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE"}
	case s.offline, cacheErr == nil && certain && isCommit(revision):
		return cached.dir(), nil
	}

	hub, err := newClient(s, repo)
	if err != nil {
		return "", err
	}
	if cacheErr == nil {
		return refresh(ctx, hub, cached, revision)
	}
	commit, err := hub.resolve(ctx, revision, hub.retry)
	if err != nil {
		if isPlainNotFound(err) || hasCode(err, codeNoFile) {
			err = hub.explainGGUF(ctx, revision, err)
		}
		if errors.As(err, new(transient)) || cached.commit != "" {
			err = errors.WithMessagef(err, "%v, and the hub failed", cacheErr)
		}
		return "", err
	}
	return install(ctx, hub, store.open(commit), revision)
}

// install moves the revision last, so that a fetch that fails leaves the older commit in use.
func install(ctx context.Context, hub *client, into *snapshot, revision string) (string, error) {
	if err := into.fill(ctx, hub); err != nil {
		return "", err
	}
	if err := into.store.setCommit(revision, into.commit); err != nil {
		return "", err
	}
	return into.dir(), nil
}

// pinnedPatience is how long a cached commit waits for the hub. A commit cannot move, so the
// hub is asked only about rare files that Python did not look for.
const pinnedPatience = time.Second

// refresh brings a whole cached model up to date, and returns it as it is if that fails.
func refresh(ctx context.Context, hub *client, cached *snapshot, revision string) (string, error) {
	first := *hub
	if isCommit(revision) {
		first.headTimeout = min(hub.headTimeout, pinnedPatience)
	}
	commit, err := first.resolve(ctx, revision, hub.retry.hurried(1))
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case hasCode(err, codeNoRevision) && !isCommit(revision):
		return "", err
	case err != nil:
		return cached.dir(), nil
	}

	latest := cached
	if commit != cached.commit {
		latest = cached.store.open(commit)
	}
	hub.retry = hub.retry.hurried(2)
	dir, err := install(ctx, hub, latest, revision)
	if err == nil || ctx.Err() != nil {
		return dir, err
	}
	if _, cacheErr := cached.check(ctx); cacheErr != nil { // The hub may have shown that it is not whole.
		return "", errors.WithMessagef(err, "%v, and it could not be completed", cacheErr)
	}
	slog.Warn("hub: could not bring a model up to date, so its cached copy is used", "model", hub.repo, "commit", cached.commit, "error", err.Error())
	return cached.dir(), nil
}
