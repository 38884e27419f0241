package install

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/pkg/errors"
)

const (
	stampFile   = ".ndtorch-stamp"
	unversioned = "complete" // the stamp that Get leaves
)

// Store is a folder of things that are slow to make, each in a folder of its own.
type Store struct {
	Dir      string
	Progress io.Writer
}

// Get returns the folder called name, first calling fill to create it unless an
// earlier call got to the end. Processes that want the same name take turns.
func (s Store) Get(ctx context.Context, name string, fill func(dir string) error) (string, error) {
	return s.GetVersion(ctx, name, unversioned, fill)
}

// Has reports whether Get would return the folder called name without filling it.
func (s Store) Has(name string) bool { return s.holds(name, unversioned) }

func (s Store) holds(name, version string) bool {
	data, err := os.ReadFile(filepath.Join(s.Dir, name, stampFile))
	return err == nil && string(data) == version
}

// GetVersion is Get, and also replaces a folder that was filled for another version.
func (s Store) GetVersion(ctx context.Context, name, version string, fill func(dir string) error) (string, error) {
	// A conda prefix cannot be renamed into place, so a stamp marks it complete.
	dir := filepath.Join(s.Dir, name)
	stamp := filepath.Join(dir, stampFile)
	if s.holds(name, version) {
		return dir, nil
	}
	if err := os.MkdirAll(s.Dir, 0o755); err != nil {
		return "", errors.WithStack(err)
	}
	// The lock file doubles as the record that the folder is ours to replace.
	lockPath := filepath.Join(s.Dir, "."+name+".lock")
	if exists(dir) && !exists(lockPath) && !exists(stamp) {
		return "", errors.Errorf("%s is in the way, and ndtorch did not make it; move it", dir)
	}
	unlock, err := lock(ctx, lockPath, s.Progress)
	if err != nil {
		return "", err
	}
	defer unlock()
	if s.holds(name, version) {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", errors.WithStack(err)
	}
	if err := fill(dir); err != nil {
		_ = os.RemoveAll(dir)
		return "", err
	}
	return dir, errors.WithStack(os.WriteFile(stamp, []byte(version), 0o644))
}

// lock takes a lock that the kernel releases if this process dies.
func lock(ctx context.Context, path string, progress io.Writer) (unlock func(), err error) {
	file := flock.New(path)
	locked, err := file.TryLock()
	if err == nil && !locked {
		say(progress, "Waiting for another process that is installing into %s", filepath.Dir(path))
		_, err = file.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return nil, errors.Wrapf(err, "lock %s", path)
	}
	return func() { _ = file.Unlock() }, nil
}
