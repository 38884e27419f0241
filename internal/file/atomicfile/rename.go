//go:build !windows

package atomicfile

import (
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Write replaces the file at path with one that holds data.
func Write(path string, data []byte) error {
	return renameio.WriteFile(path, data, 0o666, renameio.WithTempDir(filepath.Dir(path)))
}

// Symlink replaces what is at path with a link to target.
func Symlink(target, path string) error { return renameio.Symlink(target, path) }
