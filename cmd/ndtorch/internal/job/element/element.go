// Package element moves single numbers between text and an array's bytes.
package element

import (
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Supported reports whether this package handles t: Go has a real type for it.
func Supported(t tensor.DType) bool {
	return t == tensor.Float32 || t == tensor.Float64 || t.Whole()
}

// Parse appends the number, true or false that text spells. It refuses one that t
// cannot hold, though floats are rounded.
func Parse(dst []byte, t tensor.DType, text string) ([]byte, error) {
	if t.Whole() {
		if i, err := strconv.ParseInt(text, 10, 64); err == nil {
			return appendInt(dst, t, i)
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	switch {
	case err == nil && strings.IndexByte(text, '_') < 0: // in Go, 1_000 is a number
		return appendFloat(dst, t, f)
	case errors.Is(err, strconv.ErrRange):
		return dst, errors.Errorf("%.40s does not fit %s", text, t)
	case strings.EqualFold(text, "true"):
		return appendFloat(dst, t, 1)
	case strings.EqualFold(text, "false"):
		return appendFloat(dst, t, 0)
	case text == "":
		return dst, errors.New("the value is missing")
	}
	return dst, errors.Errorf("%.40q is not a number", text)
}

// Convert appends the elements in src as the type to, if each fits. Floats are rounded.
func Convert(dst []byte, to tensor.DType, src []byte, from tensor.DType) (_ []byte, err error) {
	if to == from {
		return append(dst, src...), nil
	}
	for ; len(src) > 0 && err == nil; src = src[from.Size():] {
		if !from.Whole() {
			dst, err = appendFloat(dst, to, loadFloat(src, from))
		} else if i := loadInt(src, from); !to.Whole() && from == tensor.Uint64 {
			dst, err = appendFloat(dst, to, float64(uint64(i)))
		} else if !to.Whole() {
			dst, err = appendFloat(dst, to, float64(i))
		} else if i < 0 && from == tensor.Uint64 {
			err = errors.Errorf("%d does not fit %s", uint64(i), to)
		} else {
			dst, err = appendInt(dst, to, i)
		}
	}
	return dst, err
}

// Format appends the first element in src, as the shortest text that reads back
// the same. Floats that are not finite are NaN, Inf and -Inf.
func Format(dst, src []byte, t tensor.DType) []byte {
	switch t.Kind() {
	case tensor.Boolean:
		return strconv.AppendBool(dst, src[0] != 0)
	case tensor.Signed:
		return strconv.AppendInt(dst, loadInt(src, t), 10)
	case tensor.Unsigned:
		return strconv.AppendUint(dst, uint64(loadInt(src, t)), 10)
	}
	f := loadFloat(src, t)
	if math.IsInf(f, 1) { // a spreadsheet takes Go's "+Inf" for a formula
		return append(dst, "Inf"...)
	}
	return strconv.AppendFloat(dst, f, 'g', -1, 8*t.Size())
}

// Finite reports whether the first element in src is neither NaN nor infinite.
func Finite(src []byte, t tensor.DType) bool {
	return t.Whole() || math.Abs(loadFloat(src, t)) <= math.MaxFloat64
}

func appendFloat(dst []byte, t tensor.DType, f float64) ([]byte, error) {
	const exactBelow = 1 << 53
	switch {
	case t == tensor.Float64:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f)), nil
	case t == tensor.Float32 && math.IsInf(float64(float32(f)), 0) == math.IsInf(f, 0):
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f))), nil
	case t.Whole() && f == math.Trunc(f) && math.Abs(f) < exactBelow:
		return appendInt(dst, t, int64(f))
	}
	return dst, errors.Errorf("%v does not fit %s", f, t)
}

func appendInt(dst []byte, t tensor.DType, i int64) ([]byte, error) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], uint64(i))
	if loadInt(word[:], t) != i || i < 0 && t.Kind() != tensor.Signed || i > 1 && t == tensor.Bool {
		return dst, errors.Errorf("%d does not fit %s", i, t)
	}
	return append(dst, word[:t.Size()]...), nil
}

func loadInt(src []byte, t tensor.DType) int64 {
	var word [8]byte
	unused := 64 - 8*copy(word[:t.Size()], src)
	bits := binary.LittleEndian.Uint64(word[:])
	if t.Kind() == tensor.Signed {
		return int64(bits) << unused >> unused
	}
	return int64(bits)
}

func loadFloat(src []byte, t tensor.DType) float64 {
	if t == tensor.Float32 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(src)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(src))
}
