//go:build !windows

package atomicfile

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/pkg/errors"
)

// Folder is a hidden folder, whose files appear at a path together. It never replaces a file. It is locked while
// it is written, so one that can be locked was left by a process that died.
type Folder struct {
	// Dir is where to write the files.
	Dir  string
	path string
	held *os.File
}

const partialFolder = ".ndtorch-partial"

// CreateFolder starts a folder that will be at path, where there must be nothing or an empty folder.
func CreateFolder(path string) (*Folder, error) {
	path = filepath.Clean(path)
	f := &Folder{path: path, Dir: filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+partialFolder)}
	if _, err := os.Lstat(path); err == nil {
		// An empty folder stays, since it may be a mount or someone's working directory.
		f.Dir = filepath.Join(path, partialFolder)
		if err := f.checkEmpty(); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(f.Dir, 0o777); err != nil {
		return nil, errors.WithStack(err)
	}
	if err := f.claim(); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Folder) checkEmpty() error {
	entries, err := os.ReadDir(f.path)
	if errors.Is(err, fs.ErrPermission) {
		return errors.WithStack(err)
	} else if err != nil || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != partialFolder }) {
		return f.taken()
	}
	return nil
}

func (f *Folder) taken() error {
	return errors.Errorf("%s is there already, and is not an empty folder; remove it, or name another", f.path)
}

// claim locks the hidden folder, and empties it.
func (f *Folder) claim() (err error) {
	if f.held, err = os.OpenFile(f.Dir, os.O_RDONLY|syscall.O_NOFOLLOW, 0); err != nil {
		return errors.WithStack(err)
	}
	defer func() {
		if err != nil {
			_ = f.held.Close()
		}
	}()
	if errors.Is(lock(f.held), syscall.EWOULDBLOCK) || !hasItsName(f.held) {
		return errors.Errorf("another process is writing %s", f.path)
	}
	left, err := f.held.Readdirnames(0)
	for _, name := range left {
		err = cmp.Or(err, os.RemoveAll(filepath.Join(f.Dir, name)))
	}
	return errors.WithStack(err)
}

// Commit syncs the files and puts them in place. Into a folder that was there, they move one by one. The
// entry that is named goes last, so it should be one without which the others are of no use.
func (f *Folder) Commit(last string) error {
	if err := filepath.WalkDir(f.Dir, func(name string, _ fs.DirEntry, err error) error { return cmp.Or(err, syncPath(name)) }); err != nil {
		return errors.WithStack(err)
	}
	if filepath.Base(f.Dir) == partialFolder {
		return f.moveUp(last)
	}
	// Unlike a file's, a folder's rename fails rather than replace anything but an empty folder.
	if err := syscall.Rename(f.Dir, f.path); errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.ENOTDIR) {
		return f.taken()
	} else if err != nil {
		return errors.Wrapf(err, "create %s", f.path)
	}
	_ = syncPath(filepath.Dir(f.path)) // It may not be readable, and the folder is whole either way.
	return nil
}

func (f *Folder) moveUp(last string) error {
	entries, err := os.ReadDir(f.Dir)
	if err = cmp.Or(err, f.checkEmpty()); err != nil {
		return err
	}
	move := func(name string) error { return os.Rename(filepath.Join(f.Dir, name), filepath.Join(f.path, name)) }
	for _, entry := range entries {
		if entry.Name() == last {
			continue
		}
		if err := move(entry.Name()); err != nil {
			return errors.WithStack(err)
		}
	}
	if err := syncPath(f.path); err != nil {
		return err
	}
	if err := move(last); err != nil {
		return errors.WithStack(err)
	}
	return syncPath(f.path)
}

func syncPath(name string) error {
	f, err := os.Open(name)
	if err != nil {
		return errors.WithStack(err)
	}
	return errors.WithStack(cmp.Or(f.Sync(), f.Close()))
}

// Cleanup removes the hidden folder, unless it has its final name.
func (f *Folder) Cleanup() {
	if hasItsName(f.held) {
		_ = os.RemoveAll(f.Dir)
	}
	_ = f.held.Close()
}
