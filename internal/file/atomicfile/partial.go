//go:build !windows

package atomicfile

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/pkg/errors"
)

// File is a hidden file beside its destination. It is locked for as long as it has its hidden name,
// so one that can be locked was left by a process that died.
type File struct {
	*os.File
	path string
}

// The hidden files of one destination are numbered, so that they are found without listing a folder
// that may be huge. A search goes on past so many unused numbers.
const numberGap = 8

func partialName(path string, number int) string {
	return filepath.Join(filepath.Dir(path), fmt.Sprintf(".%s.ndtorch-%d", filepath.Base(path), number))
}

// Partials lists the hidden files in which path is being written, or was.
func Partials(path string) (names []string) {
	for number, end := 0, numberGap; number < end; number++ {
		name := partialName(path, number)
		if info, err := os.Lstat(name); err == nil && info.Mode().IsRegular() {
			names, end = append(names, name), number+1+numberGap
		}
	}
	return names
}

// Sweep removes those of path's hidden files that nobody is writing.
func Sweep(path string) {
	for _, name := range Partials(path) {
		f, err := os.OpenFile(name, os.O_RDWR, 0) // NFS locks only a file that is open for writing.
		if err != nil {
			f, err = os.Open(name)
		}
		if err != nil {
			continue
		}
		if lock(f) == nil && hasItsName(f) {
			_ = os.Remove(name)
		}
		_ = f.Close()
	}
}

func lock(f *os.File) error { return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }

func hasItsName(f *os.File) bool {
	held, _ := f.Stat()
	named, _ := os.Lstat(f.Name())
	return os.SameFile(held, named)
}

func beside(path string) (*File, error) {
	Sweep(path)
	old, err := os.Stat(path)
	if err != nil {
		return claim(path, 0o666)
	}
	f, err := claim(path, old.Mode().Perm())
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err == nil && info.Mode().Perm() == old.Mode().Perm() {
		return f, nil
	}
	if err := f.Chmod(old.Mode().Perm()); err != nil { // The umask took some away.
		_ = f.Cleanup()
		return nil, err
	}
	return f, nil
}

// claim creates and locks a hidden file with the first number that is free.
func claim(path string, mode fs.FileMode) (*File, error) {
	for number := 0; ; number++ {
		f, err := os.OpenFile(partialName(path, number), os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		// A sweep may have come before the lock. On a file system with no locks, nothing is swept.
		err = lock(f)
		if !errors.Is(err, syscall.EWOULDBLOCK) && hasItsName(f) {
			return &File{f, path}, nil
		}
		_ = f.Close()
	}
}

// CloseAtomicallyReplace syncs the file and gives it the final name.
func (f *File) CloseAtomicallyReplace() error {
	if err := f.Sync(); err != nil {
		return err
	}
	if !hasItsName(f.File) {
		return errors.Errorf("its hidden file %s was removed while it was written", f.Name())
	}
	if err := os.Rename(f.Name(), f.path); err != nil {
		return err
	}
	return f.Close()
}

// Cleanup removes the file, unless it has its final name.
func (f *File) Cleanup() error {
	if !hasItsName(f.File) {
		_ = f.Close()
		return nil
	}
	return cmp.Or(os.Remove(f.Name()), f.Close())
}
