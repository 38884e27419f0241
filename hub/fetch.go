package hub

import (
	"context"

	"github.com/pkg/errors"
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
// one. If the hub does not answer or refuses, the cached model is returned,
// provided that its configuration and weights are all there.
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
	if err != nil {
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
	cached, certain, cacheErr := findCached(ctx, store, revision)
	switch {
	case s.offline && cacheErr != nil:
		return "", advised{cacheErr, "fetch it once with a network, and without HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE"}
	case s.offline, cacheErr == nil && certain && isCommit(revision):
		return cached, nil
	}

	hub, err := newClient(s, repo)
	if err != nil {
		return "", err
	}
	patience := s.retry
	if cacheErr == nil { // A program that has its model should not wait for a hub that is down.
		patience.attempts = 1
	}
	commit, err := hub.resolve(ctx, revision, patience)
	switch {
	case err == nil:
		return newUpdate(hub, store, commit).run(ctx, revision)
	case cacheErr == nil && ctx.Err() == nil && !hasCode(err, codeNoRevision):
		return cached, nil
	case errors.As(err, new(transient)):
		return "", errors.WithMessagef(err, "%v, and the hub failed", cacheErr)
	}
	return "", err
}
