package core

import (
	"slices"
	"unsafe"

	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// On a few elements, libtorch spends far longer working out how to walk its
// operands than walking them. So the four basic operations on small float arrays
// of one shape are done here, in memory that libtorch allocates. Each result is one
// correctly rounded operation, and so has the bits that libtorch would give.

// fewElements is about where libtorch's vector loops have paid for their set-up.
const fewElements = 256

var arithmeticSigns = map[string]byte{
	"aten::add.Tensor": '+', "aten::sub.Tensor": '-', "aten::mul.Tensor": '*', "aten::div.Tensor": '/',
}

// runArithmetic makes the call without the dispatcher, or reports that it does not qualify.
func (c *Call) runArithmetic(sign byte) bool {
	if len(c.pinned) != 2 || !c.request.HasOnlyTensors(2) {
		return false
	}
	a, b := c.pinned[0], c.pinned[1]
	code, n := a.tensor.DType, a.Len()
	if (code != tensor.Float32 && code != tensor.Float64) || code != b.tensor.DType || n > fewElements ||
		a.tensor.Data == nil || b.tensor.Data == nil || !slices.Equal(a.shape, b.shape) {
		return false
	}
	if c.allocate(code, a.shape); c.failure != nil {
		return true
	}
	var sizes [4]int
	peek := c.reply
	if out, _ := peek.Tensor(sizes[:0]); code == tensor.Float32 {
		combine[float32](sign, n, out, a.tensor, b.tensor)
	} else {
		combine[float64](sign, n, out, a.tensor, b.tensor)
	}
	return true
}

func combine[T float32 | float64](sign byte, n int, result, left, right native.Tensor) {
	out, a, b := unsafe.Slice((*T)(result.Data), n), unsafe.Slice((*T)(left.Data), n), unsafe.Slice((*T)(right.Data), n)
	for i := range out {
		switch sign {
		case '+':
			out[i] = a[i] + b[i]
		case '-':
			out[i] = a[i] - b[i]
		case '*':
			out[i] = a[i] * b[i]
		default:
			out[i] = a[i] / b[i]
		}
	}
}
