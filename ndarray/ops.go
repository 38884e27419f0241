package ndarray

import (
	"math"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/dtype"
)

var (
	opZeros     = core.NewOp("aten::zeros")
	opOnes      = core.NewOp("aten::ones")
	opAdd       = core.NewOp("aten::add.Tensor")
	opSub       = core.NewOp("aten::sub.Tensor")
	opMul       = core.NewOp("aten::mul.Tensor")
	opDiv       = core.NewOp("aten::div.Tensor")
	opMatMul    = core.NewOp("aten::matmul")
	opRelu      = core.NewOp("aten::relu")
	opSoftmax   = core.NewOp("aten::softmax.int")
	opSum       = core.NewOp("aten::sum.dim_IntList")
	opReshape   = core.NewOp("aten::reshape")
	opTranspose = core.NewOp("aten::transpose.int")
	opEmbedding = core.NewOp("aten::embedding")
	opTo        = core.NewOp("aten::to.dtype")
)

func (a *NDArray) begin(op *core.Op) *core.Call { return core.Begin(op).Array(a.core()) }

// Zeros returns an array of zeros.
func (m *NDManager) Zeros(dtype DType, shape ...int) *NDArray {
	return (*NDArray)(core.Begin(opZeros).In(m.core()).Ints(shape).DType(string(dtype)).One())
}

// Ones returns an array of ones.
func (m *NDManager) Ones(dtype DType, shape ...int) *NDArray {
	return (*NDArray)(core.Begin(opOnes).In(m.core()).Ints(shape).DType(string(dtype)).One())
}

// Add returns a + b.
func (a *NDArray) Add(b *NDArray) *NDArray { return (*NDArray)(a.begin(opAdd).Array(b.core()).One()) }

// Sub returns a - b.
func (a *NDArray) Sub(b *NDArray) *NDArray { return (*NDArray)(a.begin(opSub).Array(b.core()).One()) }

// Mul returns a * b.
func (a *NDArray) Mul(b *NDArray) *NDArray { return (*NDArray)(a.begin(opMul).Array(b.core()).One()) }

// Div returns a / b.
func (a *NDArray) Div(b *NDArray) *NDArray { return (*NDArray)(a.begin(opDiv).Array(b.core()).One()) }

// MatMul returns a @ b.
func (a *NDArray) MatMul(b *NDArray) *NDArray {
	return (*NDArray)(a.begin(opMatMul).Array(b.core()).One())
}

// AddScalar returns a + v. On an integer array, a whole v stays an integer.
func (a *NDArray) AddScalar(v float64) *NDArray {
	c := a.begin(opAdd)
	if a.core().Valid() && a.core().DType().Kind() < dtype.Float && v == math.Trunc(v) && math.Abs(v) < 1<<63 {
		return (*NDArray)(c.Int(int(v)).One())
	}
	return (*NDArray)(c.Float(v).One())
}

// Relu returns max(a, 0).
func (a *NDArray) Relu() *NDArray { return (*NDArray)(a.begin(opRelu).One()) }

// Softmax normalises along dim.
func (a *NDArray) Softmax(dim int) *NDArray { return (*NDArray)(a.begin(opSoftmax).Int(dim).One()) }

// Sum adds along dims, or along all of them if none is given.
func (a *NDArray) Sum(dims ...int) *NDArray { return (*NDArray)(a.begin(opSum).Ints(dims).One()) }

// Reshape returns the elements in another shape.
func (a *NDArray) Reshape(shape ...int) *NDArray {
	return (*NDArray)(a.begin(opReshape).Ints(shape).One())
}

// Transpose returns a view with two dimensions swapped.
func (a *NDArray) Transpose(dim0, dim1 int) *NDArray {
	return (*NDArray)(a.begin(opTranspose).Int(dim0).Int(dim1).One())
}

// Embedding returns the rows of a that ids name.
func (a *NDArray) Embedding(ids *NDArray) *NDArray {
	return (*NDArray)(a.begin(opEmbedding).Array(ids.core()).One())
}

// To converts the elements to another type.
func (a *NDArray) To(dtype DType) *NDArray {
	return (*NDArray)(a.begin(opTo).DType(string(dtype)).One())
}
