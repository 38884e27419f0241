// Package atomicfile writes files that appear whole or not at all.
package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pkg/errors"
)

// Target returns the file that a rename must replace to write path, which may be a symbolic link.
func Target(path string) (string, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// A rename would put a plain file in the place of a device or a pipe.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", errors.Errorf("%s is not a regular file", path)
	}
	return path, nil
}

// Create starts a file that will replace path. It keeps the permissions of a
// file that is already there, and writes through a symbolic link. It removes
// what earlier writers of path left when they were killed.
func Create(path string) (*File, error) {
	path, err := Target(path)
	if err != nil {
		return nil, err
	}
	f, err := beside(path)
	if pathErr, ok := errors.Cause(err).(*fs.PathError); ok { //nolint:errorlint // Only the hidden file's name is dropped.
		err = pathErr.Err
	}
	return f, errors.Wrapf(err, "create a file in %s", filepath.Dir(path))
}

// Scratch returns a file in dir that has no name, so that no crash leaves it behind.
func Scratch(dir string) (*os.File, error) {
	f, err := os.CreateTemp(dir, ".ndtorch-")
	if err != nil {
		return nil, errors.WithStack(err)
	}
	if err := os.Remove(f.Name()); err != nil {
		_ = f.Close()
		return nil, errors.WithStack(err)
	}
	return f, nil
}
