package ndarray

import "github.com/ndtorch/ndtorch/internal/tensor"

// DType is an element type, by PyTorch's name for it.
type DType string

// The element types. libtorch has few operators for the 8-bit floats, and for
// unsigned integers wider than a byte: convert those with To.
const (
	Bool           DType = "bool"
	Uint8          DType = "uint8"
	Uint16         DType = "uint16"
	Uint32         DType = "uint32"
	Uint64         DType = "uint64"
	Int8           DType = "int8"
	Int16          DType = "int16"
	Int32          DType = "int32"
	Int64          DType = "int64"
	Float8E4M3FN   DType = "float8_e4m3fn"
	Float8E5M2     DType = "float8_e5m2"
	Float8E4M3FNUZ DType = "float8_e4m3fnuz"
	Float8E5M2FNUZ DType = "float8_e5m2fnuz"
	Float8E8M0FNU  DType = "float8_e8m0fnu"
	Float16        DType = "float16"
	BFloat16       DType = "bfloat16"
	Float32        DType = "float32"
	Float64        DType = "float64"
	Complex64      DType = "complex64"
	Complex128     DType = "complex128"
)

// Size returns the bytes in one element, or 0 if d is not a known type.
func (d DType) Size() int {
	if code, ok := tensor.ParseDType(string(d)); ok {
		return code.Size()
	}
	return 0
}

// Element lists the Go types that an array's elements can be read as. An int is an Int64.
type Element interface {
	bool | uint8 | uint16 | uint32 | uint64 | int8 | int16 | int32 | int64 | int |
		float32 | float64 | complex64 | complex128
}

func codeOf[T Element]() tensor.DType {
	switch any(*new(T)).(type) {
	case bool:
		return tensor.Bool
	case uint8:
		return tensor.Uint8
	case uint16:
		return tensor.Uint16
	case uint32:
		return tensor.Uint32
	case uint64:
		return tensor.Uint64
	case int8:
		return tensor.Int8
	case int16:
		return tensor.Int16
	case int32:
		return tensor.Int32
	case int64, int: // libtorch exists only for 64-bit machines.
		return tensor.Int64
	case float32:
		return tensor.Float32
	case float64:
		return tensor.Float64
	case complex64:
		return tensor.Complex64
	default:
		return tensor.Complex128
	}
}
