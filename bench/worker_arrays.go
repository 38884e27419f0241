package main

import "github.com/ndtorch/ndtorch/ndarray"

const (
	addFloats  = 16
	copyFloats = 1 << 20 // 4 MB
)

// ramp returns n floats that count up from first.
func ramp[T float32 | float64](first, n int) []T {
	data := make([]T, n)
	for i := range data {
		data[i] = T(first + i)
	}
	return data
}

func add(j job, m *ndarray.NDManager) (subject, error) {
	a, b := ndarray.FromSlice(m, ramp[float32](0, addFloats)), m.Ones(ndarray.Float32, addFloats)
	sum, err := ndarray.ToSlice[float32](a.Add(b))
	return func() ([]float32, error) {
		for range j.Repeat {
			c := a.Add(b)
			if err := c.Err(); err != nil {
				return nil, err
			}
			_ = c.Close()
		}
		return sum, nil
	}, err
}

// The three ways to copy each give the copy's last addFloats values.

func fromSlice(_ job, m *ndarray.NDManager) (subject, error) {
	data := ramp[float32](0, copyFloats)
	whole, err := ndarray.ToSlice[float32](ndarray.FromSlice(m, data))
	if err != nil {
		return nil, err
	}
	return func() ([]float32, error) {
		a := ndarray.FromSlice(m, data)
		defer a.Close()
		return whole[copyFloats-addFloats:], a.Err()
	}, nil
}

func toSlice(_ job, m *ndarray.NDManager) (subject, error) {
	a := ndarray.FromSlice(m, ramp[float32](0, copyFloats))
	return func() ([]float32, error) {
		data, err := ndarray.ToSlice[float32](a)
		if err != nil {
			return nil, err
		}
		return data[copyFloats-addFloats:], nil
	}, nil
}

func makeAndCopy(job, *ndarray.NDManager) (subject, error) {
	data := ramp[float32](0, copyFloats)
	return func() ([]float32, error) {
		duplicate := make([]float32, len(data))
		copy(duplicate, data)
		return duplicate[copyFloats-addFloats:], nil
	}, nil
}
