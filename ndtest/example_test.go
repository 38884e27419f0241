package ndtest_test

import (
	"fmt"
	"testing"

	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func Example() {
	asTest(func(t testing.TB) {
		m := ndtest.NewManager(t) // It closes when the test ends.
		got := ndarray.FromSlice(m, []float32{1, 1, 1, 1}, 2, 2).Softmax(1)

		ndtest.AssertClose(t, m.Full(ndarray.Float32, 0.5, 2, 2), got, 1e-6)
		ndtest.AssertValues(t, []float32{0.5, 0.5, 0.25, 0.5}, got, 1e-6)
	})
	// Output: ndtest: 1 of 4 elements differ; the first is at [2]: want 0.25, got 0.5
}

func ExampleNewManager() {
	asTest(func(t testing.TB) {
		m := ndtest.NewManager(t)
		m.NewSubManager(ndarray.WithName("request")) // A mistake: nothing closes it.
	})
	// Output:
	// ndtest: leak:
	// 	a sub-manager "request" was never closed
}

// NoLeak finds code that fills a long-lived manager.
func ExampleNoLeak() {
	asTest(func(t testing.TB) {
		m := ndtest.NewManager(t)
		weights := m.Ones(ndarray.Float32, 2, 3)

		// This sum belongs to the scope, and is freed with it.
		ndtest.NoLeak(t, m, func() {
			_ = m.Scope(func(scope *ndarray.NDManager) error { return scope.Share(weights).Sum(0).Err() })
		})
		// This one belongs to m.
		ndtest.NoLeak(t, m, func() { weights.Sum(1) })
	})
	// Output:
	// ndtest: leak:
	// 	float32[2] was left open
}

// asTest stands in for "go test", and prints the failures. In a real test, use its t.
func asTest(test func(testing.TB)) {
	t := &printer{}
	test(t)
	for _, cleanup := range t.cleanups {
		cleanup()
	}
}

type printer struct {
	testing.TB
	cleanups []func()
}

func (*printer) Helper()                           {}
func (*printer) Name() string                      { return "example" }
func (*printer) Errorf(format string, args ...any) { fmt.Printf(format+"\n", args...) }
func (p *printer) Cleanup(f func())                { p.cleanups = append(p.cleanups, f) }
