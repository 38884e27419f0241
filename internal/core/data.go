package core

import (
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Build returns a new contiguous array of m, once fill has written all its bytes.
// They are not zeroed first. If fill fails or panics, the memory is freed.
func Build(m *Manager, t tensor.Type, fill func([]byte) error) (*Array, error) {
	if err := m.Err(); err != nil {
		return nil, err
	}
	a, err := BuildUnowned(t, fill)
	if err != nil {
		return nil, err
	}
	a = m.Adopt(a)
	return a, a.err
}

// BuildUnowned is Build for an array that no manager will close.
func BuildUnowned(t tensor.Type, fill func([]byte) error) (*Array, error) {
	if _, err := tensor.Elements(t.Shape); err != nil {
		return nil, err
	}
	empty, err := native.Empty(t)
	if err != nil {
		return nil, err
	}
	a := &Array{tensor: empty}
	a.shape = append(a.sizes[:0], t.Shape...)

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
	if t.DType == tensor.Bool {
		// libtorch's kernels assume 0 or 1. NumPy and C take any other byte as true.
		for i, b := range data {
			data[i] = min(b, 1)
		}
	}
	filled = true
	return a, nil
}
