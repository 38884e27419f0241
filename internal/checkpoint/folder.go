// Package checkpoint reads a folder as transformers saves it: config.json, and weights in safetensors or
// pytorch_model.bin. Nothing in it is run.
package checkpoint

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/format"
)

// maxFileBytes bounds a file that is read whole. The largest tokenizers have a quarter of that.
const maxFileBytes = 128 << 20

// Disk opens a file by its path. Given to model.LoadFS, it also says which graph of a checkpoint to load.
type Disk struct{ family.Variant }

// Open takes any path, unlike most of fs.FS.
func (Disk) Open(name string) (fs.File, error) { return os.Open(name) }

func (Disk) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(name) }
func (Disk) ReadLink(name string) (string, error)   { return os.Readlink(name) }

// Folder is a checkpoint's folder. It keeps the files of weights open until Close.
type Folder struct {
	FS   fs.FS
	Path string

	opened []fs.File
}

// Open returns the folder at dir in fsys, or on disk if fsys is nil.
func Open(fsys fs.FS, dir string) (*Folder, error) {
	if fsys == nil {
		fsys = Disk{}
	}
	info, err := fs.Stat(fsys, dir)
	if err != nil {
		return nil, fmt.Errorf("%w; to download a model by its name, call hub.Fetch", err)
	} else if !info.IsDir() {
		return nil, errors.New("this is a file; name the folder that holds the checkpoint")
	}
	return &Folder{FS: fsys, Path: dir}, nil
}

// Close closes the files that are open.
func (f *Folder) Close() {
	for _, file := range f.opened {
		_ = file.Close()
	}
}

// locate does not clean the path, which would change what ".." means after a link.
func (f *Folder) locate(name string) string {
	if f.Path == "" || f.Path == "." {
		return name
	}
	return strings.TrimSuffix(f.Path, "/") + "/" + name
}

// Has reports whether the folder has a file. A broken link counts, so that it is reported and not passed over.
func (f *Folder) Has(name string) bool {
	_, err := fs.Lstat(f.FS, f.locate(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// Exported reports whether the folder's network is its model.pt2. That cannot keep pages.
func (f *Folder) Exported() bool { return !f.variant().Paged && f.Has(ProgramFile) }

func (f *Folder) variant() family.Variant {
	disk, _ := f.FS.(Disk)
	return disk.Variant
}

// Check gives advice where a path on disk is not a folder.
func (f *Folder) Check() error {
	info, err := os.Stat(f.Path)
	if err != nil {
		return fmt.Errorf("%w; to download a model by its name, call hub.Fetch", err)
	} else if !info.IsDir() {
		return errors.New("this is a file; name the folder that holds the checkpoint")
	}
	return nil
}

// Open opens a file until Close.
func (f *Folder) Open(name string) (io.ReaderAt, int64, error) {
	file, err := f.FS.Open(f.locate(name))
	if err != nil {
		return nil, 0, errors.WithStack(err)
	}
	f.opened = append(f.opened, file)
	return format.RandomAccess(file)
}

// ReadFile returns a small file without its byte order mark. If there is none, the error matches fs.ErrNotExist.
func (f *Folder) ReadFile(name string) ([]byte, error) {
	file, err := f.FS.Open(f.locate(name))
	if err != nil {
		return nil, errors.WithStack(err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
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

// Config reads config.json. It returns nil if there is none.
func (f *Folder) Config() (*family.Config, error) {
	var text json.RawMessage
	if found, err := f.ReadJSON("config.json", &text); !found || err != nil {
		return nil, err
	}
	return family.ParseConfig(text)
}
