package parquetfile

import (
	"bufio"
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Rows are staged until there are enough for a row group. For each leaf column in turn, a staged row
// has the lengths of its lists, and then its elements: texts, or numbers as in an array.

// StageShape appends the lengths of a cell's lists, of which a single value has none.
func StageShape(b []byte, shape ...int) []byte {
	for _, size := range shape {
		b = binary.AppendUvarint(b, uint64(size))
	}
	return b
}

// StageText appends one text.
func StageText(b []byte, text string) []byte { return append(StageShape(b, len(text)), text...) }

// unstager turns staged cells into values. It keeps its first error.
type unstager struct {
	r      *bufio.Reader
	err    error
	shape  []int
	data   []byte
	values []parquet.Value
}

func unstage(columns []*parquet.ColumnWriter, leaves []leaf, r *bufio.Reader) error {
	u := unstager{r: r}
	for u.err == nil {
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			break
		}
		for i, l := range leaves {
			u.shape, u.data, u.values = u.shape[:0], u.data[:0], u.values[:0]
			for range l.lists {
				u.shape = append(u.shape, u.size())
			}
			var numbers []byte
			if l.dtype != 0 {
				numbers = u.bytes(tensor.Type{DType: l.dtype, Shape: u.shape}.Bytes())
			}
			if u.err == nil {
				u.visit(&leaves[i], i, 0, 0, numbers)
			}
			if u.err == nil {
				_, u.err = columns[i].WriteRowValues(u.values)
			}
		}
	}
	return errors.WithStack(u.err)
}

func (u *unstager) size() int {
	var n uint64
	if u.err == nil {
		n, u.err = binary.ReadUvarint(u.r)
	}
	return int(n)
}

func (u *unstager) bytes(n int) []byte {
	start := len(u.data)
	if u.data = slices.Grow(u.data, n)[:start+n]; u.err == nil {
		_, u.err = io.ReadFull(u.r, u.data[start:])
	}
	return u.data[start:]
}

// visit adds the values of a list at some depth, and returns the numbers that are left. Each list
// has two levels of definition: one for being there, and one for having an element.
func (u *unstager) visit(l *leaf, column, depth, repetition int, numbers []byte) []byte {
	defined := 2*depth + 1
	if l.structAt >= 0 && depth >= l.structAt {
		defined++
	}
	switch {
	case depth == len(u.shape):
		u.values = append(u.values, u.value(l.dtype, numbers).Level(repetition, defined, column))
		return numbers[l.dtype.Size():]
	case u.shape[depth] == 0:
		u.values = append(u.values, parquet.NullValue().Level(repetition, defined, column))
	}
	for range u.shape[depth] {
		numbers, repetition = u.visit(l, column, depth+1, repetition, numbers), depth+1
	}
	return numbers
}

func (u *unstager) value(t tensor.DType, b []byte) parquet.Value {
	switch t {
	case tensor.Float32:
		return parquet.FloatValue(math.Float32frombits(little.Uint32(b)))
	case tensor.Float64:
		return parquet.DoubleValue(math.Float64frombits(little.Uint64(b)))
	case tensor.Bool:
		return parquet.BooleanValue(b[0] != 0)
	case tensor.Int8:
		return parquet.Int32Value(int32(int8(b[0])))
	case tensor.Uint8:
		return parquet.Int32Value(int32(b[0]))
	case tensor.Int16:
		return parquet.Int32Value(int32(int16(little.Uint16(b))))
	case tensor.Uint16:
		return parquet.Int32Value(int32(little.Uint16(b)))
	case tensor.Int32, tensor.Uint32:
		return parquet.Int32Value(int32(little.Uint32(b)))
	case tensor.Int64, tensor.Uint64:
		return parquet.Int64Value(int64(little.Uint64(b)))
	}
	return parquet.ByteArrayValue(u.bytes(u.size()))
}
