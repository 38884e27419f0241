package ndarray

import (
	"slices"
	"unsafe"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

func elements[T Element](data []byte) []T {
	if len(data) == 0 {
		return []T{}
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), len(data)/int(unsafe.Sizeof(*new(T))))
}

func failure(name string, err error) error {
	return errors.Wrapf(err, "ndarray: %s at %s", name, core.CallSite())
}

func build(name string, m *NDManager, code tensor.DType, shape []int, fill func([]byte) error) *NDArray {
	a, err := core.Build(m.core(), tensor.Type{DType: code, Shape: shape}, fill)
	if err != nil {
		return failed(failure(name, err))
	}
	return (*NDArray)(a)
}

// FromSlice copies data, in row-major order, into a new array of m. With no shape
// the array has one dimension.
func FromSlice[T Element](m *NDManager, data []T, shape ...int) *NDArray {
	if len(shape) == 0 {
		shape = []int{len(data)}
	}
	if n, err := tensor.Elements(shape); err == nil && n != len(data) {
		return failed(failure("FromSlice", errors.Errorf("the shape %v needs %d elements, and the slice has %d", slices.Clone(shape), n, len(data))))
	}
	return build("FromSlice", m, codeOf[T](), shape, func(dst []byte) error {
		copy(elements[T](dst), data)
		return nil
	})
}

// Build makes a new array of m without a copy: fill writes its elements, which
// start as zeros. The slice is valid only until fill returns. An empty shape
// makes a 0-dimensional array. If fill fails, so does the array.
func Build[T Element](m *NDManager, shape []int, fill func(dst []T) error) *NDArray {
	if fill == nil {
		return failed(errNilFunction("Build"))
	}
	return build("Build", m, codeOf[T](), shape, func(dst []byte) error {
		clear(dst)
		return fill(elements[T](dst))
	})
}

// BuildBytes is Build for any dtype. The elements are in the machine's byte order.
func BuildBytes(m *NDManager, dtype DType, shape []int, fill func(dst []byte) error) *NDArray {
	if fill == nil {
		return failed(errNilFunction("BuildBytes"))
	}
	code, err := ops.ParseDType(string(dtype))
	if err != nil {
		return failed(failure("BuildBytes", err))
	}
	return build("BuildBytes", m, code, shape, func(dst []byte) error {
		clear(dst)
		return fill(dst)
	})
}

// View calls read with the elements in row-major order, without a copy if the
// array is contiguous. T must match the dtype. The slice must not be written to,
// and is valid only until read returns, even if the array is closed meanwhile.
func View[T Element](a *NDArray, read func(data []T) error) error {
	if err := a.Err(); err != nil {
		return err
	}
	if read == nil {
		return errNilFunction("View")
	}
	if want := codeOf[T](); a.core().DType() != want {
		return failure("read", errors.Errorf("the array is %s, not %s; %s", a.core().Describe(), want, howToRead(a.core().DType())))
	}
	return ops.View(a.core(), func(data []byte) error { return read(elements[T](data)) })
}

// howToRead tells a caller who asked for the wrong Go type what to do.
func howToRead(t tensor.DType) string {
	switch {
	case t.Kind() == tensor.Float && t.Size() < 4:
		return "Go has no " + t.String() + ", so convert it first, as in ToSlice[float32](a.To(ndarray.Float32)), or read its bits with ViewBytes"
	case t == tensor.Complex32:
		return "Go has no complex32, so convert it first, as in ToSlice[complex64](a.To(ndarray.Complex64)), or read its bits with ViewBytes"
	}
	return "read it as that, or convert it with To"
}

// ViewBytes is View for any dtype. The elements are in the machine's byte order.
func ViewBytes(a *NDArray, read func(data []byte) error) error {
	if read == nil {
		return errNilFunction("ViewBytes")
	}
	return ops.View(a.core(), read)
}

// ToSlice returns a copy of the elements in row-major order. T must match the dtype.
// Go has no float of 8 or 16 bits, so convert such an array first: a.To(Float32).
func ToSlice[T Element](a *NDArray) (data []T, err error) {
	err = View(a, func(view []T) error {
		data = slices.Clone(view)
		return nil
	})
	return data, err
}

// Item returns the element of an array that has exactly one. T must match the dtype.
func Item[T Element](a *NDArray) (item T, err error) {
	if a.Err() == nil && a.core().Len() != 1 {
		return item, failure("Item", errors.Errorf("the array is %s, not one element; use ToSlice", a.core().Describe()))
	}
	err = View(a, func(view []T) error {
		item = view[0]
		return nil
	})
	return item, err
}
