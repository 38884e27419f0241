package ndtest

import (
	"cmp"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/ndarray"
)

// AssertClose fails the test unless got has want's dtype and shape, and each element
// is within tolerance × (1 + |want|) of want's. NaN matches NaN. It reports
// whether the arrays matched.
func AssertClose(t testing.TB, want, got *ndarray.NDArray, tolerance float64) bool {
	t.Helper()
	if err := cmp.Or(got.Err(), want.Err()); err != nil {
		t.Errorf("ndtest: %v", err)
		return false
	}
	if want.DType() != got.DType() || !slices.Equal(want.Shape(), got.Shape()) {
		t.Errorf("ndtest: want %s%v, got %s%v", want.DType(), want.Shape(), got.DType(), got.Shape())
		return false
	}
	// Floats cannot tell large integers apart.
	if kind := (*core.Array)(want).DType().Kind(); tolerance == 0 && kind < tensor.Float {
		return compare(t, want, got, ndarray.Int64, func(w, g int64) bool { return w == g })
	}
	return compare(t, want, got, ndarray.Complex128, func(w, g complex128) bool {
		if cmplx.IsInf(w) || cmplx.IsNaN(w) {
			return same(real(w), real(g)) && same(imag(w), imag(g))
		}
		return cmplx.Abs(w-g) <= tolerance*(1+cmplx.Abs(w))
	})
}

// AssertEqual is AssertClose with no tolerance.
func AssertEqual(t testing.TB, want, got *ndarray.NDArray) bool {
	t.Helper()
	return AssertClose(t, want, got, 0)
}

// AssertValues is AssertClose against elements in row-major order. It does not check the shape.
func AssertValues[T ndarray.Element](t testing.TB, want []T, got *ndarray.NDArray, tolerance float64) bool {
	t.Helper()
	m, err := ndarray.NewManager()
	if err != nil {
		t.Fatalf("ndtest: %v", err)
	}
	defer (*core.Manager)(m).Close()
	return AssertClose(t, ndarray.FromSlice(m, want), m.Share(got).Reshape(-1), tolerance)
}

func same(a, b float64) bool { return a == b || (math.IsNaN(a) && math.IsNaN(b)) }

func compare[T ndarray.Element](t testing.TB, want, got *ndarray.NDArray, as ndarray.DType, match func(want, got T) bool) bool {
	t.Helper()
	read := func(a *ndarray.NDArray) ([]T, error) {
		converted := a.To(as)
		defer (*core.Array)(converted).Close()
		return ndarray.ToSlice[T](converted)
	}
	wanted, errWant := read(want)
	actual, errGot := read(got)
	if err := cmp.Or(errWant, errGot); err != nil {
		t.Errorf("ndtest: %v", err)
		return false
	}
	first, wrong := 0, 0
	for i := range wanted {
		if !match(wanted[i], actual[i]) {
			if wrong++; wrong == 1 {
				first = i
			}
		}
	}
	if wrong > 0 {
		t.Errorf("ndtest: %d of %d elements differ; the first is at %v: want %v, got %v",
			wrong, len(wanted), unravel(first, want.Shape()), plain(wanted[first]), plain(actual[first]))
	}
	return wrong == 0
}

// plain drops an imaginary part that only the comparison added.
func plain(v any) any {
	if c, ok := v.(complex128); ok && imag(c) == 0 {
		return real(c)
	}
	return v
}

func unravel(offset int, shape []int) []int {
	index := make([]int, len(shape))
	for dim, size := range slices.Backward(shape) {
		index[dim], offset = offset%size, offset/size
	}
	return index
}
