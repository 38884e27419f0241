package ndarray

import (
	"unsafe"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/ops"
)

//go:generate go run ../internal/tools/opgen

// What the generated operators share.

func cores(arrays []*NDArray) []*core.Array {
	return unsafe.Slice((**core.Array)(unsafe.Pointer(unsafe.SliceData(arrays))), len(arrays))
}

// list ends a call whose result is a list of arrays.
func list(c *ops.Call) ([]*NDArray, error) {
	results, err := c.Many()
	if err != nil {
		return nil, err
	}
	arrays := make([]*NDArray, len(results))
	for i, a := range results {
		arrays[i] = (*NDArray)(a)
	}
	return arrays, nil
}

// pair ends a call with two results. Both carry its failure.
func pair(c *ops.Call) (*NDArray, *NDArray) {
	results, err := c.Many()
	if err != nil {
		return failed(err), failed(err)
	}
	return (*NDArray)(results[0]), (*NDArray)(results[1])
}

// triple ends a call with three results. All carry its failure.
func triple(c *ops.Call) (*NDArray, *NDArray, *NDArray) {
	results, err := c.Many()
	if err != nil {
		return failed(err), failed(err), failed(err)
	}
	return (*NDArray)(results[0]), (*NDArray)(results[1]), (*NDArray)(results[2])
}

// truth ends a call whose result is a bool.
func truth(c *ops.Call) (bool, error) {
	results, err := c.Values()
	return err == nil && results[0] == true, err
}
