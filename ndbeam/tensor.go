package ndbeam

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/ndarray"
)

// Tensor is an array in Go's memory, which Beam can send between workers.
type Tensor struct {
	// Name makes an input a keyword argument; inputs without one go by position. An output is
	// named by its key or its index, with dots between levels, and a lone tensor has no name.
	Name  string
	DType ndarray.DType
	// Shape is empty for a single number.
	Shape []int
	// Data is the elements in row-major order, in the machine's byte order.
	Data []byte
}

// NewTensor copies values, in row-major order. With no shape the tensor has one dimension.
func NewTensor[T ndarray.Element](values []T, shape ...int) Tensor {
	if len(shape) == 0 {
		shape = []int{len(values)}
	}
	return Tensor{DType: dtypeOf[T](), Shape: slices.Clone(shape), Data: slices.Clone(bytesOf(values))}
}

// Values returns a copy of the tensor's elements. T must match the dtype.
func Values[T ndarray.Element](t Tensor) ([]T, error) {
	if want := dtypeOf[T](); t.DType != want {
		return nil, errors.Errorf("ndbeam: the tensor is %s, not %s; read it as that", t.DType, want)
	}
	if err := t.check(); err != nil {
		return nil, errors.Wrap(err, "ndbeam")
	}
	values := make([]T, len(t.Data)/t.DType.Size())
	copy(bytesOf(values), t.Data)
	return values, nil
}

func (t Tensor) check() error {
	if t.DType.Size() == 0 {
		return errors.Errorf("unknown dtype %q; make tensors with NewTensor", t.DType)
	}
	size := float64(t.DType.Size()) // A float cannot wrap around.
	for _, n := range t.Shape {
		size *= float64(n)
	}
	if size != float64(len(t.Data)) || slices.ContainsFunc(t.Shape, func(n int) bool { return n < 0 }) {
		return errors.Errorf("%d bytes of data do not make a %s tensor of the shape %v", len(t.Data), t.DType, t.Shape)
	}
	return nil
}

func dtypeOf[T ndarray.Element]() ndarray.DType {
	// PyTorch names the others as Go does.
	if t := reflect.TypeFor[T](); t.Kind() != reflect.Int {
		return ndarray.DType(t.Name())
	}
	return ndarray.Int64
}

func bytesOf[T ndarray.Element](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(*new(T))))
}
