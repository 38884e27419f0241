package tensor

import (
	"strconv"

	"github.com/pkg/errors"
)

// DType is an element type. Its zero value means that the type is not known, so each
// constant is one more than libtorch's number for the type.
type DType uint8

// The element types that an array can have.
const (
	Uint8          DType = 1 + 0
	Int8           DType = 1 + 1
	Int16          DType = 1 + 2
	Int32          DType = 1 + 3
	Int64          DType = 1 + 4
	Float16        DType = 1 + 5
	Float32        DType = 1 + 6
	Float64        DType = 1 + 7
	Complex32      DType = 1 + 8
	Complex64      DType = 1 + 9
	Complex128     DType = 1 + 10
	Bool           DType = 1 + 11
	BFloat16       DType = 1 + 15
	Float8E5M2     DType = 1 + 23
	Float8E4M3FN   DType = 1 + 24
	Float8E5M2FNUZ DType = 1 + 25
	Float8E4M3FNUZ DType = 1 + 26
	Uint16         DType = 1 + 27
	Uint32         DType = 1 + 28
	Uint64         DType = 1 + 29
	Float8E8M0FNU  DType = 1 + 44
)

// Kind is a family of element types.
type Kind uint8

// The families. Unknown is that of a type outside the table.
const (
	Unknown Kind = iota
	Boolean
	Unsigned
	Signed
	Float
	Complex
)

var table = [256]struct {
	name string
	size uint8
	kind Kind
}{
	Bool:           {"bool", 1, Boolean},
	Uint8:          {"uint8", 1, Unsigned},
	Uint16:         {"uint16", 2, Unsigned},
	Uint32:         {"uint32", 4, Unsigned},
	Uint64:         {"uint64", 8, Unsigned},
	Int8:           {"int8", 1, Signed},
	Int16:          {"int16", 2, Signed},
	Int32:          {"int32", 4, Signed},
	Int64:          {"int64", 8, Signed},
	Float8E5M2:     {"float8_e5m2", 1, Float},
	Float8E4M3FN:   {"float8_e4m3fn", 1, Float},
	Float8E5M2FNUZ: {"float8_e5m2fnuz", 1, Float},
	Float8E4M3FNUZ: {"float8_e4m3fnuz", 1, Float},
	Float8E8M0FNU:  {"float8_e8m0fnu", 1, Float},
	Float16:        {"float16", 2, Float},
	BFloat16:       {"bfloat16", 2, Float},
	Float32:        {"float32", 4, Float},
	Float64:        {"float64", 8, Float},
	Complex32:      {"complex32", 4, Complex},
	Complex64:      {"complex64", 8, Complex},
	Complex128:     {"complex128", 16, Complex},
}

var byName = func() map[string]DType {
	types := map[string]DType{}
	for t, row := range table {
		if row.kind != Unknown {
			types[row.name] = DType(t)
		}
	}
	return types
}()

// ParseDType returns the type that PyTorch calls name, such as "float32".
func ParseDType(name string) (DType, bool) {
	t, ok := byName[name]
	return t, ok
}

// DTypeOf returns the type for a value of libtorch's c10::ScalarType.
func DTypeOf(scalarType int64) DType { return DType(scalarType + 1) }

// ScalarType returns the type's value in libtorch's c10::ScalarType.
func (t DType) ScalarType() int64 { return int64(t) - 1 }

// String returns PyTorch's name for the type, which is also its ndarray.DType.
// It is "" for the zero value.
func (t DType) String() string {
	if t != 0 && t.Kind() == Unknown {
		return "dtype(" + strconv.FormatInt(t.ScalarType(), 10) + ")"
	}
	return table[t].name
}

// MarshalText writes the type by its name.
func (t DType) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads a type's name.
func (t *DType) UnmarshalText(name []byte) error {
	var ok bool
	if *t, ok = ParseDType(string(name)); !ok {
		return errors.Errorf("unknown dtype %q; use one of ndarray's constants, such as ndarray.Float32", string(name))
	}
	return nil
}

// Size returns the bytes in one element, or 0 for a type outside the table.
func (t DType) Size() int { return int(table[t].size) }

// Kind returns the type's family.
func (t DType) Kind() Kind { return table[t].kind }

// Whole reports whether the type holds only whole numbers: it is an integer or a bool.
func (t DType) Whole() bool {
	kind := t.Kind()
	return kind == Boolean || kind == Unsigned || kind == Signed
}
