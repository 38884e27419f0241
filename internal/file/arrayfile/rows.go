package arrayfile

import (
	"io"
	"os"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/atomicfile"
)

// blockBytes is how much of a Fortran-order array is transposed at a time.
const blockBytes = 8 << 20

// Rows reads an array along its first dimension, in row-major order, with memory
// that does not depend on the number of rows.
type Rows struct {
	RowBytes int

	array     *Array
	next, end int
	stream    io.Reader // of a row-major array

	columns io.ReaderAt // of a Fortran-order array
	scratch *os.File
	block   []byte // transposed rows
	unread  []byte // the end of block
}

// Rows returns a reader of rows begin to end of an npy, npz or safetensors array.
// An array with no dimensions is one row.
func (a *Array) Rows(begin, end int) (*Rows, error) {
	r := &Rows{array: a, next: begin, end: end, RowBytes: a.Row().Bytes()}
	err := a.Data.Vouch()
	switch {
	case err != nil:
	case a.Strides == nil:
		r.stream, err = a.Data.open(int64(begin) * int64(r.RowBytes))
	case a.Text:
		err = errors.New("text in Fortran order is not supported")
	case a.Data.entry == nil:
		r.columns = io.NewSectionReader(a.Data.at, a.Data.start, a.Data.Size)
	default:
		err = r.unpack()
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// unpack copies a zip entry to a file, since its rows can only be read by seeking.
func (r *Rows) unpack() error {
	src, err := r.array.Data.open(0)
	if err != nil {
		return err
	}
	if r.scratch, err = atomicfile.Scratch(""); err != nil {
		return err
	}
	r.columns = r.scratch
	_, err = io.Copy(r.scratch, src)
	return errors.WithStack(err)
}

// Left returns the number of rows not yet read.
func (r *Rows) Left() int { return r.end - r.next }

// Read fills dst with the next n rows.
func (r *Rows) Read(dst []byte, n int) error {
	var err error
	if r.stream == nil {
		err = r.readTransposed(dst)
	} else {
		err = readFull(r.stream, dst)
	}
	if err != nil {
		return err
	}
	r.array.Data.normalize(dst, r.array.DType)
	if r.next += n; r.Left() == 0 && r.stream != nil {
		return r.array.Data.finish(r.stream)
	}
	return nil
}

func (r *Rows) readTransposed(dst []byte) error {
	for done := 0; done < len(dst); {
		if len(r.unread) == 0 {
			if err := r.transposeBlock(r.next + done/r.RowBytes); err != nil {
				return err
			}
		}
		n := copy(dst[done:], r.unread)
		done, r.unread = done+n, r.unread[n:]
	}
	return nil
}

// transposeBlock reads some rows from first on, with one read for each column.
func (r *Rows) transposeBlock(first int) error {
	a, size := r.array, r.array.DType.Size()
	n := min(max(blockBytes/r.RowBytes, 1), r.end-first)
	if r.block == nil {
		r.block = make([]byte, n*r.RowBytes)
	}
	run := make([]byte, n*size)
	for column := range r.RowBytes / size {
		element, rest := first, column
		for d := len(a.Shape) - 1; d > 0; d-- {
			element += rest % a.Shape[d] * a.Strides[d]
			rest /= a.Shape[d]
		}
		if err := readAt(r.columns, run, int64(element)*int64(size)); err != nil {
			return err
		}
		for row := range n {
			copy(r.block[row*r.RowBytes+column*size:], run[row*size:][:size])
		}
	}
	r.unread = r.block[:n*r.RowBytes]
	return nil
}

// Close frees what the reader holds. It does not close the array's file.
func (r *Rows) Close() {
	if r.scratch != nil {
		_ = r.scratch.Close()
	}
}
