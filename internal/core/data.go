package core

import (
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

var contiguous = NewOp("aten::contiguous")

// Build returns a new contiguous array of m, once fill has written all its bytes.
// They are not zeroed first. If fill fails or panics, the memory is freed.
func Build(m *Manager, code tensor.DType, shape []int, fill func([]byte) error) (*Array, error) {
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
func BuildUnowned(code tensor.DType, shape []int, fill func([]byte) error) (*Array, error) {
	if _, err := tensor.Elements(shape); err != nil {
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
	if code == tensor.Bool {
		// libtorch's kernels assume 0 or 1. NumPy and C take any other byte as true.
		for i, b := range data {
			data[i] = min(b, 1)
		}
	}
	filled = true
	return a, nil
}

// allocate makes the call's reply a new contiguous tensor.
func (c *Call) allocate(code tensor.DType, shape []int) {
	c.request = c.request[:0]
	c.request.Int(code.ScalarType())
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
