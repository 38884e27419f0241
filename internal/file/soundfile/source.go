package soundfile

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"os"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file"
)

const (
	// headSize is enough of a file to tell its kind.
	headSize = 2 * maxJunk
	// maxSpooled is how much of a stream is kept in memory. A longer one goes to a temporary file.
	maxSpooled = 32 << 20
)

// A source is a file's bytes. It keeps the first error in reading them, which the walks and the
// libraries take for the file's end.
type source struct {
	file.File
	name string // "" if it has none
	err  error
}

func (s *source) ReadAt(to []byte, at int64) (int, error) {
	n, err := s.ReaderAt.ReadAt(to, at)
	if errors.Is(err, io.EOF) && at+int64(n) < s.Size {
		err = errors.New("the file shrank while it was read")
	}
	if !errors.Is(err, io.EOF) {
		s.err = cmp.Or(s.err, errors.WithStack(err))
	}
	return n, err
}

// sourceOf reads in place what it can: a regular file, or bytes in memory. It leaves r at its end.
func sourceOf(r io.Reader) (*source, error) {
	switch r := r.(type) {
	case *bytes.Reader:
		return inPlace(r)
	case *os.File:
		info, err := r.Stat()
		switch {
		case err != nil:
			return nil, errors.WithStack(err)
		case info.IsDir():
			return nil, errors.WithStack(file.ErrFolder)
		case info.Mode().IsRegular():
			return inPlace(r)
		}
	}
	return spool(r)
}

func inPlace(r interface {
	io.ReaderAt
	io.Seeker
}) (*source, error) {
	start, startErr := r.Seek(0, io.SeekCurrent)
	end, endErr := r.Seek(0, io.SeekEnd)
	size := max(end-start, 0)
	f := file.File{ReaderAt: io.NewSectionReader(r, start, size), Closer: io.NopCloser(nil), Size: size}
	return &source{File: f}, errors.WithStack(cmp.Or(startErr, endErr))
}

// spool copies a stream, since the walks and the libraries seek. Of one that is not sound, the head is enough to say so.
func spool(r io.Reader) (*source, error) {
	var start bytes.Buffer
	for _, size := range []int64{headSize, maxSpooled} {
		if _, err := start.ReadFrom(io.LimitReader(r, size-int64(start.Len()))); err != nil {
			return nil, errors.WithStack(err)
		}
		if int64(start.Len()) < size || !mayBeSound(start.Bytes()) {
			return inPlace(bytes.NewReader(start.Bytes()))
		}
	}
	f, err := os.CreateTemp("", "ndtorch-sound-")
	if err != nil {
		return nil, errors.Wrap(err, "a long stream needs a temporary file; set TMPDIR to a folder that can be written")
	}
	_ = os.Remove(f.Name())
	size, err := io.Copy(f, io.MultiReader(&start, r))
	if err != nil {
		_ = f.Close()
		return nil, errors.WithStack(err)
	}
	return &source{File: file.File{ReaderAt: f, Closer: f, Size: size}}, nil
}

// A cursor walks a file from its start to its end.
type cursor struct {
	file     *io.SectionReader
	buffered *bufio.Reader
	at       int64
}

func newCursor(file *io.SectionReader) *cursor {
	size := int(min(file.Size(), headSize)) + 1
	return &cursor{file: file, buffered: bufio.NewReaderSize(io.NewSectionReader(file, 0, file.Size()), size)}
}

func (c *cursor) left() int64 { return c.file.Size() - c.at }

// peek returns the next n bytes, up to headSize, or fewer at the end. They last until the next call.
func (c *cursor) peek(n int) []byte {
	data, err := c.buffered.Peek(int(min(int64(n), c.left())))
	if err != nil { // The file has failed or shrunk, so it ends here.
		c.file = io.NewSectionReader(c.file, 0, c.at+int64(len(data)))
	}
	return data
}

// skip stops at the end.
func (c *cursor) skip(n int64) {
	c.at += min(n, c.left())
	if n <= int64(c.buffered.Buffered()) {
		_, _ = c.buffered.Discard(int(n))
	} else {
		c.buffered.Reset(io.NewSectionReader(c.file, c.at, c.left()))
	}
}

// skipTo goes to the next of the marks, which begin with the same four bytes, or else to the end.
func (c *cursor) skipTo(marks ...string) {
	for c.left() > 0 {
		data := c.peek(max(c.buffered.Buffered(), 4096))
		at := bytes.Index(data, []byte(marks[0][:4]))
		if at < 0 {
			c.skip(int64(max(len(data)-3, 1)))
			continue
		}
		c.skip(int64(at))
		if hasPrefix(c.peek(len(marks[0])), marks...) {
			return
		}
		c.skip(1)
	}
}

// since returns the bytes from start to the cursor.
func (c *cursor) since(start int64) *io.SectionReader {
	return io.NewSectionReader(c.file, start, c.at-start)
}

// from is data[at:], or empty if that is out of range.
func from(data []byte, at int) []byte { return data[min(at, len(data)):] }

func hasPrefix(data []byte, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if len(data) >= len(prefix) && string(data[:len(prefix)]) == prefix {
			return true
		}
	}
	return false
}
