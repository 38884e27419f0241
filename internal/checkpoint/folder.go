// Package checkpoint reads a folder as transformers, sentence-transformers and PEFT save it. It knows which files
// the folder may have, reads each by one rule, and gives the weights as they are stored. Nothing in the folder is run.
package checkpoint

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file"
)

// maxFileBytes bounds a file that is read whole. The largest tokenizers have a quarter of that.
const maxFileBytes = 128 << 20

// Folder is a checkpoint's folder. It keeps the files of weights open until Close, and is not safe to share.
type Folder struct {
	fsys   fs.FS
	dir    string
	opened *[]io.Closer // shared with its subfolders
	config *Config      // once it has been read
}

// Open returns the folder at dir in fsys, or on disk if fsys is nil.
func Open(fsys fs.FS, dir string) (*Folder, error) {
	if fsys == nil {
		fsys = file.Disk{}
	}
	info, err := fs.Stat(fsys, dir)
	if err != nil {
		return nil, fmt.Errorf("%w; to download a model by its name, call hub.Fetch", err)
	} else if file.IsGGUF(fsys, dir) {
		return nil, errors.WithStack(file.ErrGGUF)
	} else if !info.IsDir() {
		return nil, errors.New("this is a file; name the folder that holds the checkpoint")
	}
	return &Folder{fsys: fsys, dir: dir, opened: new([]io.Closer)}, nil
}

// Path returns the folder's name, for messages.
func (f *Folder) Path() string { return f.dir }

// sub returns a folder within this one, which closes with it.
func (f *Folder) sub(dir string) *Folder {
	if dir = path.Clean(dir); dir == "." {
		return f
	}
	return &Folder{fsys: f.fsys, dir: f.locate(dir), opened: f.opened}
}

// Close closes the files that are open.
func (f *Folder) Close() {
	for _, opened := range *f.opened {
		_ = opened.Close()
	}
	*f.opened = nil
}

// locate does not clean the path, which would change what ".." means after a link.
func (f *Folder) locate(name string) string {
	if f.dir == "." {
		return name
	}
	return strings.TrimSuffix(f.dir, "/") + "/" + name
}

// Has reports whether the folder has a file. A broken link counts, so that it is reported and not passed over.
func (f *Folder) Has(name string) bool {
	_, err := fs.Lstat(f.fsys, f.locate(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// CheckNotGGUF is for a folder that lacks what a loader needs. It returns an error if the folder has a GGUF file instead.
func (f *Folder) CheckNotGGUF() error {
	const mostFiles = 1000
	entries, _ := fs.ReadDir(f.fsys, f.dir) // What the folder lacks is then the error.
	for _, entry := range entries[:min(len(entries), mostFiles)] {
		if file.IsGGUF(f.fsys, f.locate(entry.Name())) {
			return errors.Wrapf(file.ErrGGUF, "%.200q", entry.Name())
		}
	}
	return nil
}

// OpenFile opens a large file until Close.
func (f *Folder) OpenFile(name string) (io.ReaderAt, int64, error) {
	opened, err := file.Open(f.fsys, f.locate(name))
	if err != nil {
		return nil, 0, err
	}
	*f.opened = append(*f.opened, opened)
	return opened, opened.Size, nil
}

// ReadFile returns a small file without its byte order mark. If there is none, the error matches fs.ErrNotExist.
func (f *Folder) ReadFile(name string) ([]byte, error) {
	opened, err := f.fsys.Open(f.locate(name))
	if err != nil {
		return nil, errors.WithStack(err)
	}
	defer func() { _ = opened.Close() }()
	text, err := io.ReadAll(io.LimitReader(opened, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, errors.Wrapf(err, "read %s", name)
	case len(text) > maxFileBytes:
		return nil, errors.Errorf("%s is past the limit of %d bytes", name, maxFileBytes)
	case bytes.HasPrefix(text, []byte("version https://git-lfs")):
		return nil, errors.Errorf("%s is a Git LFS pointer; run git lfs pull", name)
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), nil
}

// ReadJSON decodes a file with [Unmarshal], if there is one.
func (f *Folder) ReadJSON(name string, into any) (found bool, err error) {
	if !f.Has(name) {
		return false, nil
	}
	text, err := f.ReadFile(name)
	if err != nil {
		return true, err
	}
	return true, errors.WithMessagef(Unmarshal(text, into), "%s is damaged, or is not as Python writes it", name)
}
