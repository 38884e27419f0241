package sink

import (
	"bufio"
	"io"
	"os"
)

// file is one of a store's, behind a buffer.
type file struct {
	file   *os.File
	buffer *bufio.Writer
	size   int64
}

func (f *file) Write(b []byte) (int, error) {
	f.size += int64(len(b))
	return f.buffer.Write(b)
}

func (f *file) tail(size int64) ([]byte, error) {
	if err := f.buffer.Flush(); err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(f.file, f.size-size, size))
}

// files opens each of a store's files on first use.
type files struct {
	Store
	opened map[string]*file
}

func (fs *files) open(name string) (*file, error) {
	if f := fs.opened[name]; f != nil {
		return f, nil
	}
	f, err := fs.Open(name)
	if err != nil {
		return nil, err
	}
	size, err := f.Seek(0, io.SeekCurrent)
	fs.opened[name] = &file{f, bufio.NewWriterSize(f, 256<<10), size}
	return fs.opened[name], err
}

func (fs *files) append(name string, b []byte) error {
	f, err := fs.open(name)
	if err == nil {
		_, err = f.Write(b)
	}
	return err
}

// read returns all that has been appended to a file.
func (fs *files) read(name string) (io.Reader, error) {
	f, err := fs.open(name)
	if err != nil {
		return nil, err
	}
	return fromStart(f.file), f.buffer.Flush()
}

func (fs *files) remove(name string) {
	delete(fs.opened, name)
	fs.Remove(name)
}

func (fs *files) flush() error {
	for _, f := range fs.opened {
		if err := f.buffer.Flush(); err != nil {
			return err
		}
	}
	return nil
}
