package arrayfile

import (
	"bufio"
	"io"
	"os"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

// NPYWriter writes an npy file whose number of rows is known only at the end.
type NPYWriter struct {
	file   *os.File
	buffer *bufio.Writer
	dtype  tensor.DType
	shape  []int
}

// NewNPYWriter starts an array in an empty file. Its shape begins with 0, which
// Append adds to; or it is empty, for a single value.
func NewNPYWriter(file *os.File, t tensor.DType, shape []int) (*NPYWriter, error) {
	w := &NPYWriter{file: file, buffer: bufio.NewWriterSize(file, 256<<10), dtype: t, shape: slices.Clone(shape)}
	header, err := NPYHeader(t, w.shape)
	if err != nil {
		return nil, err
	}
	return w, w.Append(header, 0)
}

// Append adds the row-major elements of n rows.
func (w *NPYWriter) Append(data []byte, n int) error {
	if len(w.shape) > 0 {
		w.shape[0] += n
	}
	_, err := w.buffer.Write(data)
	return errors.WithStack(err)
}

// Finish records the number of rows, and rewinds the file.
func (w *NPYWriter) Finish() error {
	header, err := NPYHeader(w.dtype, w.shape)
	if err != nil {
		return err
	}
	if err := w.buffer.Flush(); err != nil {
		return errors.WithStack(err)
	}
	if _, err := w.file.WriteAt(header, 0); err != nil {
		return errors.WithStack(err)
	}
	_, err = w.file.Seek(0, io.SeekStart)
	return errors.WithStack(err)
}
