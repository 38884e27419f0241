// Package file opens a file for the readers in its folders, which trust nothing in it.
package file

import (
	"bytes"
	"io"
	"io/fs"
	"os"

	"github.com/pkg/errors"
)

// ErrFolder is the error for a folder where a file is needed.
var ErrFolder = errors.New("this is a folder, not a file")

// Disk opens files by their paths. It takes any path, unlike most of fs.FS.
type Disk struct{}

func (Disk) Open(name string) (fs.File, error)      { return os.Open(name) }
func (Disk) Stat(name string) (fs.FileInfo, error)  { return os.Stat(name) }
func (Disk) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(name) }
func (Disk) ReadLink(name string) (string, error)   { return os.Readlink(name) }

// File can be read at any place.
type File struct {
	io.ReaderAt
	io.Closer
	Size int64
}

// Open reads into memory only what cannot be read in place, such as a pipe.
func Open(fsys fs.FS, name string) (_ *File, err error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	defer func() {
		if err != nil {
			_ = f.Close()
		}
	}()
	info, err := f.Stat()
	if err != nil {
		return nil, errors.WithStack(err)
	} else if info.IsDir() {
		return nil, errors.WithStack(ErrFolder)
	}
	if r, ok := f.(io.ReaderAt); ok && (info.Mode().IsRegular() || info.Mode()&fs.ModeDevice != 0) {
		return &File{r, f, info.Size()}, nil
	}
	data, err := io.ReadAll(f)
	return &File{bytes.NewReader(data), f, int64(len(data))}, errors.WithStack(err)
}
