package stress_test

import (
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/stress"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// gauges measure memory in bytes, apart from the library's own counters. RSS alone would not do: it moves
// by whole pages, and a small leak first fills the gaps in a heap.
var gauges = []struct {
	name  string
	limit int // on the growth for each call
	read  func(*testing.T) int
}{
	{"malloc", 16, func(*testing.T) int { return stress.MallocInUse() }}, // half of its smallest block
	{"Go heap", 8, func(*testing.T) int {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}},
	{"RSS", 2048, func(t *testing.T) int { return testenv.Status(t, "VmRSS") << 10 }}, // half a page
}

// leaks returns the gauges that grow with each call. A leak grows in every stretch of calls, and a cache that
// fills or a heap that settles does so only in some, so a gauge is judged by its median stretch.
func leaks(t *testing.T, call func()) (names []string) {
	const stretches, calls = 7, 200
	levels := make([][stretches + 1]int, len(gauges))
	for stretch := range stretches + 1 {
		for range calls {
			call()
		}
		runtime.GC() // A sync.Pool takes two collections to empty.
		debug.FreeOSMemory()
		started(t).Trim()
		for i, gauge := range gauges {
			levels[i][stretch] = gauge.read(t)
		}
	}
	for i, gauge := range gauges {
		growth := make([]int, stretches)
		for j := range growth {
			growth[j] = (levels[i][j+1] - levels[i][j]) / calls
		}
		t.Logf("%s grew by %v bytes a call", gauge.name, growth)
		if slices.Sort(growth); growth[stretches/2] >= gauge.limit {
			names = append(names, gauge.name)
		}
	}
	return names
}

// settle lets the race detector's own memory level off, which grows by about 15 MiB over the first 1,500 calls.
func settle(call func()) {
	for range 5000 {
		call()
	}
}

// alone gives a test a process of its own, and keeps it on one thread, since each thread has caches to fill.
func alone(t *testing.T) bool {
	if !testenv.Child(t, "NDTORCH_INTRA_OP_THREADS=1") {
		return false
	}
	runtime.LockOSThread()
	return true
}

func TestEverNewLengthsLevelOffAndTrimGivesMemoryBack(t *testing.T) {
	if !alone(t) {
		return
	}
	m := ndtest.NewManager(t)
	weight := m.Ones(ndarray.Float32, 32, 32, 5)
	convolveAt := func(length int) {
		require.NoError(t, m.Scope(func(s *ndarray.NDManager) error {
			y := s.Ones(ndarray.Float32, 2, 32, length).Conv1d(weight, nil, ndarray.ConvOptions{})
			ndtest.AssertValues(t, []float32{32 * 5}, y.Index(1, 31, -1), 0)
			return y.Err()
		}))
	}
	settle(func() { convolveAt(399) })
	n := 0
	convolve := func() {
		// No length comes twice, and long and short alternate, so that all stretches are alike.
		n++
		convolveAt(400 + n*1237%2000)
	}
	assert.Empty(t, leaks(t, convolve))

	for range 100 {
		convolve()
	}
	debug.FreeOSMemory()
	untrimmed := testenv.Status(t, "VmRSS")
	started(t).Trim()
	assert.Less(t, testenv.Status(t, "VmRSS"), untrimmed)
}

// Goroutines move between threads, and malloc keeps what each thread has freed for that thread.
func TestLargeArraysOnManyThreadsLevelOff(t *testing.T) {
	if !alone(t) {
		return
	}
	const threads, size, idle = 8, 12 << 20, 64 << 20
	fill := func() {
		m, err := ndarray.NewManager()
		if !assert.NoError(t, err) {
			return
		}
		defer m.Close()
		ones, zeros := m.Ones(ndarray.Uint8, size), m.Zeros(ndarray.Uint8, size)
		ndtest.AssertValues(t, []uint8{1}, ones.Add(zeros).Index(-1), 0)
	}
	fill()
	before := testenv.Status(t, "VmRSS") << 10
	for range threads {
		filled := make(chan struct{})
		go func() {
			runtime.LockOSThread()
			fill()
			close(filled)
			<-t.Context().Done()
		}()
		<-filled
	}
	after := testenv.Status(t, "VmRSS") << 10
	assert.Less(t, after-before, idle)
	started(t).Trim()
	assert.Less(t, testenv.Status(t, "VmRSS")<<10, after-2*size, "Trim must return most of the three arrays")
}

func TestRequestsLevelOffUnlessALeakIsPlanted(t *testing.T) {
	if !alone(t) {
		return
	}
	var requests []func()
	for _, s := range []subject{scripted("mlp", ndarray.Float32, 3, 4), recorded(t, fixture("exported/mlp.pt2"))} {
		net := open(t, s.path)
		requests = append(requests, func() { s.answer(t, net) })
	}
	with := func(leak func()) func() {
		return func() {
			for _, request := range requests {
				request()
			}
			leak()
		}
	}
	settle(with(func() {}))
	assert.Empty(t, leaks(t, with(func() {})))

	type link struct{ next, _ *link }
	var chain *link
	before := held(t)
	assert.Contains(t, leaks(t, with(func() { stress.Leak(1) })), "malloc")
	assert.Contains(t, leaks(t, with(func() { chain = &link{next: chain} })), "Go heap")
	assert.Contains(t, leaks(t, with(func() {
		page, err := syscall.Mmap(-1, 0, os.Getpagesize(), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
		require.NoError(t, err)
		page[0] = 1
	})), "RSS")
	assert.Equal(t, before, held(t), "the library's counters see none of these leaks")
	runtime.KeepAlive(chain)
}
