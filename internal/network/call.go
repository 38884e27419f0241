package network

import (
	"cmp"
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

func elementsOf[T int | int64 | uint32 | uint64 | float32](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(T(0))))
}

// floatsOf lends the elements of a contiguous array of float32, until its call ends.
func floatsOf(a *core.Array) []float32 { return elementsOf[float32](a.Bytes()) }

// allFinite takes a contiguous array of float32. One more than an exponent of all ones carries into the sign.
func allFinite(a *core.Array) bool {
	const exponents, ones, signs = 0x7f800000_7f800000, 0x00800000_00800000, 0x80000000_80000000
	data, carries := a.Bytes(), uint64(0)
	for _, pair := range elementsOf[uint64](data) {
		carries |= pair&exponents + ones
	}
	for _, last := range elementsOf[uint32](data[len(data)&^7:]) {
		carries |= uint64(last)&exponents + ones
	}
	return carries&signs == 0
}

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
	result, err := c.forward(ctx, n, args)
	if err != nil {
		return nil, err
	}
	return c.output(result, name, 0)
}

// runForPair calls a network that gives two tensors, and joins them in their last dimension with an operator.
func (c call) runForPair(ctx context.Context, n *Network, join, first, second string, args []any) (*core.Array, error) {
	result, err := c.forward(ctx, n, args)
	if err != nil {
		return nil, err
	}
	a, firstErr := c.output(result, first, 0)
	b, secondErr := c.output(result, second, 1)
	if err := cmp.Or(firstErr, secondErr); err != nil {
		return nil, err
	}
	both := ops.Apply(c.m, join, []any{a, b}, -1).One()
	return both, both.Err()
}

func (c call) forward(ctx context.Context, n *Network, args []any) (any, error) {
	return n.Invoke(ctx, c.m, "forward", func(v any) (any, error) { return v, nil }, args)
}

// output returns the part of a result that has a name, or else a place, in float32.
func (c call) output(result any, name string, place int) (*core.Array, error) {
	a, ok := itemOf(result, name, place).(*core.Array)
	if !ok {
		return nil, errors.Errorf("the model gave %s, and not the tensor %s", ops.Describe(result), name)
	}
	a = c.convert(a, tensor.Float32)
	return a, a.Err()
}

func itemOf(result any, name string, place int) any {
	items, at := []any{result}, -1
	switch result := result.(type) {
	case []any:
		items = result
	case native.Tuple:
		items, at = result.Items, slices.Index(result.Names, name)
	case native.Dict:
		items, at = result.Values, slices.Index(result.Keys, any(name))
	}
	if at >= 0 {
		return items[at]
	} else if place < len(items) {
		return items[place]
	}
	return nil
}
