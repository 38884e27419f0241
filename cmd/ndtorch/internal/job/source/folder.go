package source

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// findFiles sorts the files under a folder, at any depth, into those that are wanted and the others.
// It passes over files and folders whose names start with one of the hidden characters.
func findFiles(dir, hidden string, wanted func(name string) bool) (names, others []string, _ error) {
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := err == nil && name != "." && strings.IndexAny(entry.Name(), hidden) == 0
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err != nil || hidden || entry.IsDir():
		case entry.Type()&^fs.ModeSymlink == 0 && wanted(name):
			names = append(names, name)
		default:
			others = append(others, name)
		}
		return err
	})
	slices.Sort(names)
	return names, others, errors.WithStack(err)
}
