package core

import (
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/dtype"
	"github.com/ndtorch/ndtorch/internal/native"
)

// MaxRank is the most dimensions that an array may have. Many of libtorch's operators stop there too.
const MaxRank = 64

var contiguous = NewOp("aten::contiguous")

// Elements returns how many elements an array of that shape has.
func Elements(shape []int) (int, error) {
	if len(shape) > MaxRank {
		return 0, errors.Errorf("%d dimensions are more than the limit of %d", len(shape), MaxRank)
	}
	n, nonzero := 1, 1
	for _, size := range shape {
		if size < 0 {
			return 0, errors.Errorf("the shape %v has a negative size", slices.Clone(shape))
		}
		if max(size, 1) > math.MaxInt/16/nonzero {
			return 0, errors.Errorf("the shape %v is too large", slices.Clone(shape))
		}
		n, nonzero = n*size, nonzero*max(size, 1)
	}
	return n, nil
}

// Build returns a new contiguous array of m, once fill has written all its bytes.
// They are not zeroed first. If fill fails or panics, the memory is freed.
func Build(m *Manager, code dtype.Code, shape []int, fill func([]byte) error) (*Array, error) {
	if err := m.Err(); err != nil {
		return nil, err
	}
	a, err := BuildUnowned(code, shape, fill)
	if err != nil {
		return nil, err
	}
	a = m.Adopt(a)
	return a, a.err
}

// BuildUnowned is Build for an array that no manager will close.
func BuildUnowned(code dtype.Code, shape []int, fill func([]byte) error) (*Array, error) {
	if _, err := Elements(shape); err != nil {
		return nil, err
	}
	c := calls.Get().(*Call)
	if c.allocate(code, shape); c.failure != nil {
		defer c.end()
		return nil, c.failure
	}
	a := ReadArray(&c.reply)
	c.end()

	filled := false
	defer func() {
		if !filled {
			a.Close()
		}
	}()
	data := a.Bytes()
	if err := fill(data); err != nil {
		return nil, err
	}
	if code == dtype.Bool {
		// libtorch's kernels assume 0 or 1. NumPy and C take any other byte as true.
		for i, b := range data {
			data[i] = min(b, 1)
		}
	}
	filled = true
	return a, nil
}

// allocate makes the call's reply a new contiguous tensor.
func (c *Call) allocate(code dtype.Code, shape []int) {
	c.request = c.request[:0]
	c.request.Int(int64(code))
	for _, size := range shape {
		c.request.Int(int64(size))
	}
	c.reply, c.failure = native.TensorEmpty.RunBrief(c.request, c.buffer[:])
}

// View calls read with the elements in row-major order. They are copied only if a is not contiguous.
func View(a *Array, read func([]byte) error) error {
	if err := a.Pin(); err != nil {
		return err
	}
	defer a.Unpin()
	if a.Contiguous() {
		return read(a.Bytes())
	}
	dense := Begin(contiguous).Array(a).One()
	defer dense.Close()
	if err := dense.Pin(); err != nil {
		return err
	}
	defer dense.Unpin()
	return read(dense.Bytes())
}
