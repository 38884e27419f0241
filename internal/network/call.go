package network

import (
	"context"
	"slices"
	"unsafe"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// call owns the arrays that take plain Go values through networks and back. An array that could not be made is the error of run.
type call struct{ m *core.Manager }

func (n *Network) begin() call { return call{core.NewManager(n.gate, core.Options{})} }

func (c call) end() { c.m.Close() }

func elementsOf[T int64 | float32](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(T(0))))
}

// floatsOf lends the elements of a contiguous array of float32, until its call ends.
func floatsOf(a *core.Array) []float32 { return elementsOf[float32](a.Bytes()) }

func (c call) array(dtype tensor.DType, shape []int, fill func([]byte)) *core.Array {
	a, err := core.Build(c.m, tensor.Type{DType: dtype, Shape: shape}, func(data []byte) error {
		fill(data)
		return nil
	})
	if err != nil {
		return core.Failed(err)
	}
	return a
}

// ints returns an array of int64, which is a vector unless it is given a shape.
func (c call) ints(values []int, shape ...int) *core.Array {
	if shape == nil {
		shape = []int{len(values)}
	}
	return c.array(tensor.Int64, shape, func(data []byte) {
		to := elementsOf[int64](data)
		for i, value := range values {
			to[i] = int64(value)
		}
	})
}

// convert returns a contiguous array of a dtype.
func (c call) convert(a *core.Array, dtype tensor.DType) *core.Array {
	if a.Err() != nil || a.DType() == dtype && a.Contiguous() {
		return a
	}
	return ops.Apply(c.m, "aten::contiguous", ops.Apply(c.m, "aten::to.dtype", a, dtype).One()).One()
}

// run calls a network, and returns its output of a name, or else its first, in float32.
func (c call) run(ctx context.Context, n *Network, name string, args []any) (*core.Array, error) {
	result, err := n.Invoke(ctx, c.m, "forward", func(v any) (any, error) { return v, nil }, args)
	if err != nil {
		return nil, err
	}
	a, ok := itemOf(result, name).(*core.Array)
	if !ok {
		return nil, errors.Errorf("the model gave %s, and not a tensor", ops.Describe(result))
	}
	a = c.convert(a, tensor.Float32)
	return a, a.Err()
}

func itemOf(result any, name string) any {
	var items []any
	at := 0
	switch result := result.(type) {
	case []any:
		items = result
	case native.Tuple:
		items, at = result.Items, slices.Index(result.Names, name)
	case native.Dict:
		items, at = result.Values, slices.Index(result.Keys, any(name))
	}
	if len(items) == 0 {
		return result
	}
	return items[max(at, 0)]
}
