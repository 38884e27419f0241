// Package ndtest helps to test and benchmark code that uses arrays.
package ndtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/ndarray"
)

// NewManager returns an isolated manager that closes when the test ends. It
// fails the test if a sub-manager is still open then, or if something outside,
// such as a shared variable or another manager, still holds one of its arrays.
// The manager's own arrays are not leaks, since it frees them: use NoLeak to check
// that a piece of code leaves none.
//
// It looks only at this manager, so it is right under t.Parallel.
func NewManager(t testing.TB, options ...ndarray.Option) *ndarray.NDManager {
	t.Helper()
	m, err := ndarray.NewManager(append([]ndarray.Option{ndarray.Isolated(), ndarray.WithName(t.Name())}, options...)...)
	if err != nil {
		t.Fatalf("ndtest: %v", err)
	}
	t.Cleanup(func() {
		t.Helper()
		owner := (*core.Manager)(m)
		arrays, subs := owner.Contents()
		owner.Close()
		var leaks []string
		for _, sub := range subs {
			leaks = append(leaks, "a sub-"+sub.Describe()+" was never closed")
		}
		for _, a := range arrays {
			if a.HeldElsewhere() {
				leaks = append(leaks, "the array "+a.Describe()+" is still held by another manager or a shared variable")
			}
		}
		report(t, leaks)
	})
	return m
}

// NoLeak calls f, and fails the test if it leaves new arrays or sub-managers open in m.
func NoLeak(t testing.TB, m *ndarray.NDManager, f func()) {
	t.Helper()
	before := map[any]bool{}
	each((*core.Manager)(m), func(thing any, _ func() string) { before[thing] = true })
	f()
	var leaks []string
	each((*core.Manager)(m), func(thing any, describe func() string) {
		if !before[thing] {
			leaks = append(leaks, describe()+" was left open")
		}
	})
	report(t, leaks)
}

func each(m *core.Manager, visit func(thing any, describe func() string)) {
	arrays, subs := m.Contents()
	for _, a := range arrays {
		visit(a, a.Describe)
	}
	for _, sub := range subs {
		visit(sub, sub.Describe)
		each(sub, visit)
	}
}

func report(t testing.TB, leaks []string) {
	t.Helper()
	const shown = 10
	if len(leaks) > shown {
		leaks = append(leaks[:shown], fmt.Sprintf("and %d more", len(leaks)-shown))
	}
	if len(leaks) > 0 {
		t.Errorf("ndtest: leak:\n\t%s", strings.Join(leaks, "\n\t"))
	}
}

// ReportNative adds two figures to a benchmark, beside B/op, which sees only Go's
// heap: native-B/op is what libtorch allocated, and native-held-B/op what it had
// not freed by the end. Call it just before the loop, and
// call the function that it returns just after:
//
//	defer ndtest.ReportNative(b)()
func ReportNative(b *testing.B) (report func()) {
	b.Helper()
	_ = NewManager(b) // Starts the engine.
	b.ReportAllocs()
	before := native.MemoryInUse()
	return func() {
		after := native.MemoryInUse()
		b.ReportMetric(float64(after.Total-before.Total)/float64(b.N), "native-B/op")
		b.ReportMetric(float64(after.Live-before.Live)/float64(b.N), "native-held-B/op")
	}
}
