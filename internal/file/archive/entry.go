package archive

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"hash/crc32"
	"io"
	"path"
	"strings"

	"github.com/pkg/errors"
	"go.uber.org/atomic"
)

// Entry is one file in an archive.
type Entry struct {
	Name  string
	Size  int64 // once expanded
	file  *zip.File
	sound atomic.Bool // It has been read to its end, and its checksum matched.
}

// Litter reports whether the entry has the name of a file that macOS or Windows adds by itself.
func (e *Entry) Litter() bool {
	name := path.Base(e.Name)
	return strings.HasPrefix(e.Name, "__MACOSX/") || strings.HasPrefix(name, "._") ||
		name == ".DS_Store" || name == "Thumbs.db" || name == "desktop.ini"
}

// Open returns a reader of exactly Size bytes. The read that would deliver the
// last of them fails instead if the checksum is wrong.
func (e *Entry) Open() (io.Reader, error) {
	r, err := e.file.OpenRaw()
	if err != nil {
		return nil, e.damaged(err)
	}
	if e.file.Method == zip.Deflate {
		r = flate.NewReader(r)
	}
	return &checkedReader{entry: e, r: r, left: e.Size}, nil
}

// ReadInto fills dst, which must be Size bytes long.
func (e *Entry) ReadInto(dst []byte) error {
	if int64(len(dst)) != e.Size {
		return errors.Errorf("zip entry %q has %d bytes, not the expected %d", e.Name, e.Size, len(dst))
	}
	r, err := e.Open()
	if err == nil {
		_, err = io.ReadFull(r, dst)
	}
	return err
}

// Bytes returns the contents, unless they are longer than limit.
func (e *Entry) Bytes(limit int64) ([]byte, error) {
	if e.Size > limit {
		return nil, errors.Errorf("zip entry %q has %d bytes, past the limit of %d", e.Name, e.Size, limit)
	}
	if err := e.Vouch(); err != nil {
		return nil, err
	}
	data := make([]byte, e.Size)
	return data, e.ReadInto(data)
}

// RandomAccess returns a reader of any part of the contents, for a file inside the archive.
// An entry that is not compressed is read in place, and its checksum is not checked.
func (e *Entry) RandomAccess() (io.ReaderAt, error) {
	raw, err := e.file.OpenRaw()
	if err != nil {
		return nil, e.damaged(err)
	}
	if r, ok := raw.(io.ReaderAt); ok && e.file.Method == zip.Store {
		return r, nil
	}
	data, err := e.Bytes(e.Size)
	return bytes.NewReader(data), err
}

// Vouch makes it safe to allocate Size bytes. It verifies an entry that claims
// far more bytes than it takes in the file, and costs nothing for any other.
func (e *Entry) Vouch() error {
	if e.file.UncompressedSize64/4 <= e.file.CompressedSize64 {
		return nil
	}
	return e.Verify()
}

// Verify reads the entry, unless that has been done, and so checks its size and checksum.
func (e *Entry) Verify() error {
	if e.sound.Load() {
		return nil
	}
	r, err := e.Open()
	buffer := make([]byte, min(e.Size+1, 256<<10))
	for err == nil {
		_, err = r.Read(buffer)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (e *Entry) damaged(cause error) error {
	if errors.Is(cause, io.EOF) { // or callers would take it for the entry's proper end
		cause = io.ErrUnexpectedEOF
	}
	return errors.Wrapf(cause, "zip entry %q is damaged; copy or download the file again", e.Name)
}

// checkedReader replaces archive/zip's, which checks only on a read past the
// end, and rejects files saved after torch.serialization.set_crc32_options(False).
type checkedReader struct {
	entry *Entry
	r     io.Reader
	left  int64
	sum   uint32
}

func (c *checkedReader) Read(p []byte) (int, error) {
	if c.left == 0 {
		return 0, io.EOF
	}
	// A piece this size is still in the cache when it is summed.
	n, err := c.r.Read(p[:min(int64(len(p)), c.left, 256<<10)])
	c.left -= int64(n)
	c.sum = crc32.Update(c.sum, crc32.IEEETable, p[:n])
	if c.left == 0 {
		err = nil
		if want := c.entry.file.CRC32; want != 0 && want != c.sum {
			err = zip.ErrChecksum
		}
		c.entry.sound.Store(err == nil)
	}
	if err != nil {
		return 0, c.entry.damaged(err)
	}
	return n, nil
}
