package ndtest_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type recorder struct {
	testing.TB
	failures string
	cleanups []func()
}

func (r *recorder) Errorf(format string, args ...any) { r.failures += fmt.Sprintf(format, args...) }
func (r *recorder) Cleanup(f func())                  { r.cleanups = append(r.cleanups, f) }

// failures runs a test to its end, and returns what it reported.
func failures(t *testing.T, test func(testing.TB, *ndarray.NDManager)) string {
	r := &recorder{TB: t}
	test(r, ndtest.NewManager(r))
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	return r.failures
}

func TestLeaksFailOnlyTheTestThatMadeThem(t *testing.T) {
	outside := ndtest.NewManager(t)
	for want, test := range map[string]func(testing.TB, *ndarray.NDManager){
		"^$": func(tb testing.TB, m *ndarray.NDManager) {
			a := m.Ones(ndarray.Int8, 2)
			require.NoError(tb, m.SetVariable("v", m.Share(a)))
			ndtest.NoLeak(tb, m, func() { require.NoError(tb, a.Relu().Close()) })
		},
		`manager "request" was never closed`: func(_ testing.TB, m *ndarray.NDManager) { m.NewSubManager(ndarray.WithName("request")) },
		`int8\[2\] is still held`:            func(_ testing.TB, m *ndarray.NDManager) { outside.Share(m.Ones(ndarray.Int8, 2)) },
		`int8\[3\] was left open`: func(tb testing.TB, m *ndarray.NDManager) {
			ndtest.NoLeak(tb, m, func() { m.Ones(ndarray.Int8, 3) })
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			assert.Regexp(t, want, failures(t, test))
		})
	}
}

func TestClosenessAssertions(t *testing.T) {
	m := ndtest.NewManager(t)
	floats := func(values ...float64) *ndarray.NDArray { return ndarray.FromSlice(m, values) }
	for _, c := range []struct {
		want, got *ndarray.NDArray
		tolerance float64
		failure   string
	}{
		{floats(1000, math.NaN(), math.Inf(1)), floats(1000.5, math.NaN(), math.Inf(1)), 1e-3, "^$"},
		{floats(1, 2, 3, 4).Reshape(2, 2), floats(1, 2, 3.5, 5).Reshape(2, 2), 1e-3, `2 of 4 .* at \[1 0\]: want 3, got 3.5`},
		{floats(1), floats(math.NaN()), 1, "got NaN"},
		{floats(math.Inf(1)), floats(1e300), 1, "differ"},
		{floats(1), floats(1, 1), 1, `want float64\[1\], got float64\[2\]`},
		{floats(1), floats(1).Reshape(2), 1, "reshape"},
		{ndarray.FromSlice(m, []int{1 << 60}), ndarray.FromSlice(m, []int{1<<60 + 1}), 0, "differ"},
	} {
		assert.Regexp(t, c.failure, failures(t, func(tb testing.TB, _ *ndarray.NDManager) {
			assert.Equal(t, c.failure == "^$", ndtest.AssertClose(tb, c.want, c.got, c.tolerance))
		}))
	}
}

func TestReportNativeCountsWhatLibtorchAllocates(t *testing.T) {
	result := testing.Benchmark(func(b *testing.B) {
		m := ndtest.NewManager(b)
		defer ndtest.ReportNative(b)()
		for b.Loop() {
			require.NoError(b, m.Ones(ndarray.Float32, 100).Close())
		}
	})
	assert.InDelta(t, 400, result.Extra["native-B/op"], 0)
	assert.Zero(t, result.Extra["native-held-B/op"])
}
