package arrayio

import (
	"io"
	"os"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/ndarray"
)

// RowReader reads an npy file a few rows at a time. It is for one goroutine.
type RowReader struct {
	file  *os.File // nil once closed
	array arrayfile.Array
	rows  *arrayfile.Rows
	err   error // of a read that may have stopped within a row
}

// OpenRows opens an npy file of at least one dimension.
func OpenRows(path string) (*RowReader, error) {
	f, size, err := arrayfile.Open(path)
	if err != nil {
		return nil, errors.Wrapf(err, "arrayio: open %q", path)
	}
	r := &RowReader{file: f}
	if err := r.start(size); err != nil {
		_ = f.Close()
		return nil, errors.Wrapf(err, "arrayio: open %q", path)
	}
	return r, nil
}

func (r *RowReader) start(size int64) error {
	index, err := arrayfile.Index(r.file, size)
	if err != nil {
		return err
	}
	if index.Kind != arrayfile.NPY {
		return errors.Errorf("only npy files are read by row; read this %s file with Load", index.Kind)
	}
	switch r.array = *index.Arrays[0]; {
	case r.array.Text:
		return errText
	case len(r.array.Shape) == 0:
		return errors.New("it holds a single value, not rows; read it with Load")
	}
	r.rows, err = r.array.Rows(0, r.array.Shape[0])
	return err
}

// Shape returns the shape of the whole array. Its first size is the number of rows.
func (r *RowReader) Shape() []int { return slices.Clone(r.array.Shape) }

// DType returns the type of the elements.
func (r *RowReader) DType() ndarray.DType { return ndarray.DType(r.array.DType.String()) }

// Next returns the next n rows, or as many as are left, as an array that belongs
// to m. When none is left the error is [io.EOF].
func (r *RowReader) Next(m *ndarray.NDManager, n int) (*ndarray.NDArray, error) {
	switch {
	case r == nil || r.file == nil:
		return nil, errors.Wrap(os.ErrClosed, "arrayio: read rows")
	case r.err != nil:
		return nil, r.err
	case n < 1:
		return nil, errors.Errorf("arrayio: read rows: the count must be positive, not %d", n)
	case r.rows.Left() == 0:
		return nil, io.EOF
	}
	shape := r.Shape()
	shape[0] = min(n, r.rows.Left())
	left := r.rows.Left()
	a := ndarray.BuildBytes(m, r.DType(), shape, func(dst []byte) error {
		r.err = errors.Wrapf(r.rows.Read(dst, shape[0]), "arrayio: read rows of %q", r.file.Name())
		return r.err
	})
	if err := a.Err(); err != nil {
		if r.rows.Left() != left {
			r.err = err
		}
		return nil, err
	}
	return a, nil
}

// Close closes the file. Arrays already read stay valid. It is idempotent.
func (r *RowReader) Close() error {
	if r == nil || r.file == nil {
		return nil
	}
	r.rows.Close()
	f := r.file
	r.file = nil
	return errors.WithStack(f.Close())
}
