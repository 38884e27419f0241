package ndarray

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

// formatElements returns a's elements as PyTorch prints them, and their common width.
func formatElements(a *NDArray) (cells []string, width int, err error) {
	if err := a.Err(); err != nil {
		return nil, 0, err
	}
	switch a.core().DType().Kind() {
	case tensor.Boolean:
		return formatExactly(a, func(v bool) string { return map[bool]string{false: "False", true: "True"}[v] })
	case tensor.Unsigned:
		return formatExactly(a.To(Uint64), func(v uint64) string { return strconv.FormatUint(v, 10) })
	case tensor.Signed:
		return formatExactly(a.To(Int64), strconv.Itoa)
	case tensor.Complex:
		return formatComplex(a.To(Complex128))
	}
	values, err := ToSlice[float64](a.To(Float64))
	cells, width = formatFloats(values)
	return cells, width, err
}

func formatExactly[T Element](a *NDArray, format func(T) string) (cells []string, width int, err error) {
	values, err := ToSlice[T](a)
	for _, v := range values {
		cells = append(cells, format(v))
		width = max(width, len(cells[len(cells)-1]))
	}
	return alignRight(cells, width), width, err
}

func formatComplex(a *NDArray) (cells []string, width int, err error) {
	values, err := ToSlice[complex128](a)
	re, im := make([]float64, len(values)), make([]float64, len(values))
	for i, v := range values {
		re[i], im[i] = real(v), imag(v)
	}
	cells, width = formatFloats(re)
	imaginary, imaginaryWidth := formatFloats(im)
	for i, part := range imaginary {
		if part = strings.TrimSpace(part); part[0] != '-' {
			part = "+" + part
		}
		cells[i] += part + "j"
	}
	return cells, width + imaginaryWidth + 1, err
}

// formatFloats chooses one notation and width for all values, by those that are finite and not zero.
func formatFloats(values []float64) (cells []string, width int) {
	telling := func(v float64) bool { return v != 0 && !math.IsInf(v, 0) && !math.IsNaN(v) }
	least, greatest, whole := math.Inf(1), 0.0, true
	for _, v := range values {
		if telling(v) {
			least, greatest, whole = min(least, math.Abs(v)), max(greatest, math.Abs(v)), whole && v == math.Trunc(v)
		}
	}
	notation := "%.4f"
	if greatest/least > 1000 || greatest > 1e8 || least < 1e-4 {
		notation = "%.4e"
	} else if whole {
		notation = "%.0f."
	}

	width = 1
	for _, v := range values {
		cell := fmt.Sprintf(notation, v)
		if telling(v) {
			width = max(width, len(cell))
		} else if v != 0 {
			cell = strings.ToLower(strings.TrimPrefix(fmt.Sprint(v), "+"))
		}
		cells = append(cells, cell)
	}
	return alignRight(cells, width), width
}

func alignRight(cells []string, width int) []string {
	for i, cell := range cells {
		cells[i] = fmt.Sprintf("%*s", width, cell)
	}
	return cells
}
