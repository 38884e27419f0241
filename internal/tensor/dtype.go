// Package dtype is the one table of element types: name, size and libtorch's code.
package dtype

import "strconv"

// Code is a value of libtorch's c10::ScalarType.
type Code uint8

// The element types that an array can have.
const (
	Uint8        Code = 0
	Int8         Code = 1
	Int16        Code = 2
	Int32        Code = 3
	Int64        Code = 4
	Float16      Code = 5
	Float32      Code = 6
	Float64      Code = 7
	Complex32    Code = 8
	Complex64    Code = 9
	Complex128   Code = 10
	Bool         Code = 11
	BFloat16     Code = 15
	Float8E5M2   Code = 23
	Float8E4M3FN Code = 24
	Uint16       Code = 27
	Uint32       Code = 28
	Uint64       Code = 29
)

// Kind is a family of element types.
type Kind uint8

// The families. Unknown is that of a code outside the table.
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
	Bool:         {"bool", 1, Boolean},
	Uint8:        {"uint8", 1, Unsigned},
	Uint16:       {"uint16", 2, Unsigned},
	Uint32:       {"uint32", 4, Unsigned},
	Uint64:       {"uint64", 8, Unsigned},
	Int8:         {"int8", 1, Signed},
	Int16:        {"int16", 2, Signed},
	Int32:        {"int32", 4, Signed},
	Int64:        {"int64", 8, Signed},
	Float8E5M2:   {"float8_e5m2", 1, Float},
	Float8E4M3FN: {"float8_e4m3fn", 1, Float},
	Float16:      {"float16", 2, Float},
	BFloat16:     {"bfloat16", 2, Float},
	Float32:      {"float32", 4, Float},
	Float64:      {"float64", 8, Float},
	Complex32:    {"complex32", 4, Complex},
	Complex64:    {"complex64", 8, Complex},
	Complex128:   {"complex128", 16, Complex},
}

var byName = func() map[string]Code {
	codes := map[string]Code{}
	for code, row := range table {
		if row.kind != Unknown {
			codes[row.name] = Code(code)
		}
	}
	return codes
}()

// Parse returns the type that PyTorch calls name, such as "float32".
func Parse(name string) (Code, bool) {
	code, ok := byName[name]
	return code, ok
}

// String returns PyTorch's name for the type, which is also its ndarray.DType.
func (c Code) String() string {
	if c.Kind() == Unknown {
		return "dtype(" + strconv.Itoa(int(c)) + ")"
	}
	return table[c].name
}

// Size returns the bytes in one element, or 0 for a code outside the table.
func (c Code) Size() int { return int(table[c].size) }

// Kind returns the type's family.
func (c Code) Kind() Kind { return table[c].kind }
