package arrayfile

import (
	"io"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/archive"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Data is a run of bytes in a file or in a zip entry. Tensors that shared memory
// when they were saved have the same *Data.
type Data struct {
	Size int64

	at        io.ReaderAt    // the bytes are in either this
	entry     *archive.Entry // or this,
	start     int64          // from here
	bigEndian bool
}

// Vouch makes it safe to allocate Size bytes: they are really there.
func (d *Data) Vouch() error {
	if d.entry == nil {
		return nil
	}
	return d.entry.Vouch()
}

// ReadInto fills dst with the first elements, in this machine's byte order.
func (d *Data) ReadInto(dst []byte, t tensor.DType) error { return d.ReadAt(dst, 0, t) }

// Seekable reports whether reading a part is quick. In a zip it is not, since a checksum covers each entry whole.
func (d *Data) Seekable() bool { return d.entry == nil }

// ReadAt is ReadInto for the elements from a byte's offset on.
func (d *Data) ReadAt(dst []byte, offset int64, t tensor.DType) error {
	r, err := d.open(offset)
	if err != nil {
		return err
	}
	if err := readFull(r, dst); err != nil {
		return err
	}
	d.normalize(dst, t)
	return d.finish(r)
}

// open returns a reader of the bytes from offset on.
func (d *Data) open(offset int64) (io.Reader, error) {
	if d.entry == nil {
		return io.NewSectionReader(d.at, d.start+offset, d.Size-offset), nil
	}
	r, err := d.entry.Open()
	if err == nil {
		_, err = io.CopyN(io.Discard, r, d.start+offset)
	}
	return r, errors.WithStack(err)
}

// finish reads what is left of a zip entry, since its checksum covers the whole.
func (d *Data) finish(r io.Reader) error {
	if d.entry == nil {
		return nil
	}
	_, err := io.Copy(io.Discard, r)
	return errors.WithStack(err)
}

// normalize turns stored elements into little-endian ones that libtorch can use.
func (d *Data) normalize(b []byte, t tensor.DType) {
	if t == tensor.Bool { // in C++, any other byte is undefined behaviour
		for i, v := range b {
			b[i] = min(v, 1)
		}
	}
	if !d.bigEndian {
		return
	}
	word := t.Size()
	if t.Kind() == tensor.Complex {
		word /= 2
	}
	for w := range slices.Chunk(b, word) {
		slices.Reverse(w)
	}
}
