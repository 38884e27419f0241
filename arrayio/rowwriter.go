package arrayio

import (
	"os"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/file/atomicfile"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/ndarray"
)

// RowWriter writes an npy file a few rows at a time. Nothing appears under the
// file's name until [RowWriter.Commit]. It is for one goroutine.
type RowWriter struct {
	path     string
	dtype    ndarray.DType
	rowShape []int
	file     *atomicfile.File // nil once committed or closed
	npy      *arrayfile.NPYWriter
}

// CreateRows starts an npy file whose rows have the given type and shape.
func CreateRows(path string, t ndarray.DType, rowShape ...int) (*RowWriter, error) {
	w := &RowWriter{path: path, dtype: t, rowShape: slices.Clone(rowShape)}
	if err := w.start(); err != nil {
		_ = w.Close()
		return nil, errors.Wrapf(err, "arrayio: create %q", path)
	}
	return w, nil
}

func (w *RowWriter) start() (err error) {
	code, ok := tensor.ParseDType(string(w.dtype))
	if !ok {
		return errors.Errorf("%q is not a dtype", w.dtype)
	}
	if formatOf(w.path) != NPY {
		return errors.New("only npy files are written by row; end the name with .npy")
	}
	if w.file, err = atomicfile.Create(w.path); err != nil {
		return err
	}
	w.npy, err = arrayfile.NewNPYWriter(w.file.File, code, append([]int{0}, w.rowShape...))
	return err
}

// Append adds the rows of a, whose shape is a count followed by the row shape. An
// array that does not fit is refused, and leaves the writer as it was.
func (w *RowWriter) Append(a *ndarray.NDArray) error {
	if w == nil || w.file == nil {
		return errors.Wrap(os.ErrClosed, "arrayio: append rows")
	}
	t, shape := a.DType(), a.Shape()
	err := ndarray.ViewBytes(a, func(data []byte) error {
		if t != w.dtype || len(shape) == 0 || !slices.Equal(shape[1:], w.rowShape) {
			return errors.Errorf("the array is %s of shape %v, but the file takes %s of shape [n]+%v", t, shape, w.dtype, w.rowShape)
		}
		return w.npy.Append(data, shape[0])
	})
	return errors.Wrapf(err, "arrayio: append to %q", w.path)
}

// Commit gives the file its name, and closes the writer. It fails if any write did.
func (w *RowWriter) Commit() error {
	if w == nil || w.file == nil {
		return errors.Wrap(os.ErrClosed, "arrayio: commit rows")
	}
	err := w.npy.Finish()
	if err == nil {
		err = w.file.CloseAtomicallyReplace()
	}
	_ = w.Close()
	return errors.Wrapf(err, "arrayio: commit %q", w.path)
}

// Close discards the rows unless Commit has been called, and then returns an error
// that says so. Defer it, and call Commit once all has gone well.
func (w *RowWriter) Close() error {
	if w == nil || w.file == nil {
		return nil
	}
	_ = w.file.Cleanup()
	w.file = nil
	return errors.Errorf("arrayio: %q was not written: its writer was closed without Commit", w.path)
}
