package source

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// Folder is an input that is the files under a folder, at any depth.
type Folder struct {
	// FileOf returns the place in About.Files of the file that has a row.
	FileOf func(row int) int
	// Parts means that its files are Parquet.
	Parts bool

	dir    string
	wanted func(name string) bool

	files, others []string // those that are wanted and the rest, by their paths within dir
	folders       []string // that were searched, by their real paths
	linked        []string // the files that were found through a link to a folder, sorted
}

// hidden is true of a file or folder that is passed over. Beside parts, writers keep such things as
// _SUCCESS and _temporary, but a partition's key may start in the same way.
func (f *Folder) hidden(name string, folder bool) bool {
	partition := folder && strings.Contains(name, "=")
	return strings.HasPrefix(name, ".") || f.Parts && strings.HasPrefix(name, "_") && !partition
}

// list searches the folder. It follows links to folders last, and searches none twice.
func (f *Folder) list() error {
	root, err := RealPath(f.dir)
	if err != nil {
		return err
	}
	s := &search{Folder: f, seen: map[string]bool{}}
	for up := root; up != filepath.Dir(up); up = filepath.Dir(up) {
		s.seen[filepath.Dir(up)] = true
	}
	err = s.visit(".", root)
	direct := len(f.files)
	for i := 0; i < len(s.links) && err == nil; i++ {
		var target string
		if target, err = RealPath(filepath.Join(f.dir, s.links[i])); err == nil {
			err = s.visit(s.links[i], target)
		}
	}
	f.linked = slices.Sorted(slices.Values(f.files[direct:]))
	slices.Sort(f.files)
	return err
}

// Former returns the files that version 1 of a job's progress found. It followed no link to a folder, and
// passed over the partitions whose key starts with an underscore.
func (f *Folder) Former() []string {
	return slices.DeleteFunc(slices.Clone(f.files), func(name string) bool {
		_, linked := slices.BinarySearch(f.linked, name)
		return linked || f.Parts && (strings.HasPrefix(name, "_") || strings.Contains(name, "/_"))
	})
}

type search struct {
	*Folder
	seen  map[string]bool // by real path
	links []string        // to folders
}

func (s *search) visit(dir, realDir string) error {
	if s.seen[realDir] {
		s.others = append(s.others, dir)
		return nil
	}
	s.seen[realDir], s.folders = true, append(s.folders, realDir)
	entries, err := os.ReadDir(realDir)
	if err != nil {
		return errors.WithStack(err)
	}
	for _, entry := range entries {
		name, kind := path.Join(dir, entry.Name()), entry.Type()
		linksToFolder := kind == fs.ModeSymlink && isFolder(filepath.Join(realDir, entry.Name()))
		switch {
		case s.hidden(entry.Name(), kind.IsDir() || linksToFolder):
		case linksToFolder:
			s.links = append(s.links, name)
		case kind.IsDir():
			if err := s.visit(name, filepath.Join(realDir, entry.Name())); err != nil {
				return err
			}
		case kind&^fs.ModeSymlink == 0 && s.wanted(name):
			s.files = append(s.files, name)
		default:
			s.others = append(s.others, name)
		}
	}
	return nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// RealPath returns the absolute path of a file that exists, with no link in it.
func RealPath(path string) (string, error) {
	if !filepath.IsAbs(path) { // filepath.Abs would drop a ".." that follows a link.
		dir, err := os.Getwd()
		if err != nil {
			return "", errors.WithStack(err)
		}
		path = dir + string(filepath.Separator) + path
	}
	path, err := filepath.EvalSymlinks(path)
	return path, errors.WithStack(err)
}

// Added returns a file that the folder has gained since it was opened, or "".
func (f *Folder) Added() (string, error) {
	known := func(name string) bool {
		_, found := slices.BinarySearch(f.files, name)
		return found
	}
	now := &Folder{dir: f.dir, Parts: f.Parts, wanted: func(name string) bool { return !known(name) && f.wanted(name) }}
	if err := now.list(); err != nil || len(now.files) == 0 {
		return "", err
	}
	return filepath.Join(f.dir, now.files[0]), nil
}

// WouldFind reports whether a search would come upon a file at this path.
func (f *Folder) WouldFind(path string) bool {
	dir, name := filepath.Split(path)
	dir, err := RealPath(dir)
	return err == nil && slices.Contains(f.folders, dir) && !f.hidden(name, false)
}
