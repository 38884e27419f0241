package engine_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
	"github.com/ndtorch/ndtorch/threads"
)

// The engine starts once in a process, so each test runs in one of its own.
func TestMain(m *testing.M) { testenv.Main(m) }

func together(n int, f func()) {
	var wg sync.WaitGroup
	start := make(chan struct{})
	for range n {
		wg.Go(func() { <-start; f() })
	}
	close(start)
	wg.Wait()
}

func start(t *testing.T, config engine.Config) *engine.Engine {
	t.Helper()
	e, err := engine.Init(config)
	require.NoError(t, err)
	return e
}

// libtorch throws if its inter-op count is set twice, so success here means that it was set once.
func TestManyGoroutinesMayRaceToStart(t *testing.T) {
	if !testenv.Child(t, "NDTORCH_INTER_OP_THREADS=1") {
		return
	}
	var engines sync.Map
	together(64, func() {
		m := ndtest.NewManager(t)
		ndtest.AssertValues(t, []int{3}, m.Ones(ndarray.Int64, 3).Sum(), 0)
		e, err := engine.Init(engine.Config{})
		assert.NoError(t, err)
		engines.Store(e, true)
	})
	e, err := engine.Get()
	require.NoError(t, err)
	for other := range engines.Range {
		assert.Same(t, e, other)
	}
	assert.Equal(t, threads.Config{Workers: threads.Budget(), IntraOp: threads.Budget(), InterOp: 1}, e.Threads())
	assert.Regexp(t, `^2\.\d+\.\d+`, e.TorchVersion())
	assert.EqualValues(t, 64, e.Stats().Managers)
}

func TestTheFirstInitWins(t *testing.T) {
	if !testenv.Child(t, "GOMAXPROCS=4") {
		return
	}
	_, err := engine.Init(engine.Config{Threads: threads.Config{Workers: -1}})
	require.ErrorContains(t, err, "Threads.Workers")

	first := start(t, engine.Config{Threads: threads.Config{Workers: 2}})
	runtime.GOMAXPROCS(1) // A container's quota may change.
	dir, err := home.Find("")
	require.NoError(t, err)
	assert.Same(t, first, start(t, engine.Config{Threads: threads.Config{IntraOp: 2, InterOp: 1}, Home: dir}))

	_, err = engine.Init(engine.Config{Threads: threads.Config{Workers: 3}})
	require.ErrorIs(t, err, engine.ErrAlreadyConfigured)
	assert.Regexp(t, `Workers:2 .* at \S+engine_test.go:\d+.*Workers:3`, err.Error())
}

func TestAFailedStartIsRemembered(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	empty := t.TempDir()
	_, cause := engine.Init(engine.Config{Home: empty})
	require.ErrorIs(t, cause, engine.ErrNotInstalled)
	require.ErrorContains(t, cause, "ndtorch setup --home "+empty)
	together(8, func() {
		_, errInit := engine.Init(engine.Config{})
		_, errGet := engine.Get()
		_, errManager := ndarray.NewManager()
		assert.Equal(t, []error{cause, cause, cause}, []error{errInit, errGet, errManager})
	})
}

func TestAWrapperFromOtherSourcesIsRefused(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	dir, err := home.Find("")
	require.NoError(t, err)
	home.SourceHash = func() string { return "another" }
	_, err = engine.Init(engine.Config{Home: dir})
	require.ErrorIs(t, err, engine.ErrNotInstalled)
	require.ErrorContains(t, err, "another version of ndtorch")
}

func TestADamagedWrapperIsAnError(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Dir(home.Library(dir)), 0o700))
	require.NoError(t, os.WriteFile(home.Library(dir), []byte("not a library"), 0o600))
	_, err := engine.Init(engine.Config{Home: dir})
	require.ErrorIs(t, err, engine.ErrNotInstalled)
	require.ErrorContains(t, err, "ndtorch setup")
}

// A thread that computes on more than one core starts OpenMP workers, which stay. So
// the count of threads shows whether any did, without timing anything.
func TestOneThreadMeansOneOnEveryOSThread(t *testing.T) {
	if !testenv.Child(t, "GOMAXPROCS=4", "OMP_NUM_THREADS=4", "MKL_NUM_THREADS=4") {
		return
	}
	start(t, engine.Config{Threads: threads.Config{IntraOp: 1}})
	m := ndtest.NewManager(t)
	a := ndarray.FromSlice(m, make([]float32, 512*512), 512, 512)
	const fresh = 24
	var locked, computed sync.WaitGroup
	begin, end := make(chan struct{}), make(chan struct{})
	defer close(end)
	locked.Add(fresh)
	computed.Add(fresh)
	for range fresh {
		go func() {
			runtime.LockOSThread()
			locked.Done()
			<-begin
			assert.NoError(t, a.MatMul(a).Relu().Err())
			computed.Done()
			<-end
		}()
	}
	locked.Wait()
	before := testenv.Status(t, "Threads")
	close(begin)
	computed.Wait()
	assert.Less(t, testenv.Status(t, "Threads")-before, fresh/2)
}

// OpenBLAS has one thread count for the whole process; see gate.Limits.OneWidth.
func TestProductsAreRightWhileTheShareOfEachCallerChanges(t *testing.T) {
	if !testenv.Child(t, "GOMAXPROCS=6", "OMP_NUM_THREADS=6") {
		return
	}
	start(t, engine.Config{})
	const n = 160
	for round := range 12 {
		var next atomic.Int32
		together(1+round%4, func() {
			m := ndtest.NewManager(t)
			value := float32(next.Inc())
			a := ndarray.FromSlice(m, slices.Repeat([]float32{value}, 2*n*n), n, 2*n)
			b := ndarray.FromSlice(m, slices.Repeat([]float32{1}, 2*n*n), 2*n, n)
			for range int(value) {
				product, err := ndarray.ToSlice[float32](a.MatMul(b))
				assert.NoError(t, err)
				assert.True(t, slices.Equal(product, slices.Repeat([]float32{2 * n * value}, n*n)))
			}
		})
	}
}

func TestOnlyAFewThreadsOwnTeams(t *testing.T) {
	if !testenv.Child(t, "GOMAXPROCS=2") {
		return
	}
	start(t, engine.Config{Threads: threads.Config{Workers: 1, IntraOp: 4}})
	m := ndtest.NewManager(t)
	a, before := ndarray.FromSlice(m, make([]float32, 1<<18)), testenv.Status(t, "Threads")
	together(200, func() { assert.NoError(t, a.AddScalar(1).Close()) })
	added := testenv.Status(t, "Threads") - before
	assert.GreaterOrEqual(t, added, 3, "the team's workers")
	assert.Less(t, added, 16)
}

func TestTheMemoryLimitFailsOneAllocation(t *testing.T) {
	if !testenv.Child(t, "NDTORCH_MEMORY_LIMIT=1MiB") {
		return
	}
	e, m := start(t, engine.Config{}), ndtest.NewManager(t)
	held := m.Ones(ndarray.Uint8, 600<<10)
	for _, err := range []error{held.AddScalar(1).Err(), ndarray.FromSlice(m, make([]byte, 600<<10)).Err()} {
		require.ErrorIs(t, err, engine.ErrOutOfMemory)
		require.ErrorContains(t, err, fmt.Sprintf("a limit of %d", 1<<20))
	}
	assert.EqualValues(t, 600<<10, e.Stats().NativeBytes)

	require.NoError(t, held.Close())
	e.Trim()
	assert.Zero(t, e.Stats().NativeBytes)
	assert.InDelta(t, 600<<10, e.Stats().PeakNativeBytes, 64)
	require.NoError(t, m.Ones(ndarray.Uint8, 1<<20).Err())
}

func TestOnlyLargeOperatorsHeedTheManagersContext(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	ctx, cancel := context.WithCancel(t.Context())
	m := ndtest.NewManager(t, ndarray.WithContext(ctx))
	column, large := m.Ones(ndarray.Float32, 500, 1), m.Ones(ndarray.Float32, 1<<20)
	cancel()
	require.NoError(t, column.Relu().Err())
	require.NoError(t, large.Reshape(2, -1).Err())
	require.ErrorIs(t, large.Relu().Err(), context.Canceled)
	// Small operands and a large result: this starts inline, and is sent back to the gate.
	require.ErrorIs(t, column.Add(column.Transpose(0, 1)).Err(), context.Canceled)
}

func TestLoadOpsNamesAFileThatItCannotOpen(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	e, err := engine.Get()
	require.NoError(t, err)
	require.ErrorContains(t, e.LoadOps("absent.so"), "absent.so: cannot open")
	require.ErrorContains(t, new(engine.Engine).LoadOps("absent.so"), "not started")
}

func TestTheNilEngineOfAFailedStartIsHarmless(t *testing.T) {
	var e *engine.Engine
	e.Trim()
	assert.Zero(t, e.Threads())
	assert.Empty(t, e.TorchVersion())
	assert.Zero(t, e.Stats())
	require.ErrorContains(t, e.LoadOps("absent.so"), "not started")
}

func TestAProcessLeavesNoFileBehind(t *testing.T) {
	if testenv.InChild(t) {
		m := ndtest.NewManager(t)
		x := m.Ones(ndarray.Float32, 512, 512)
		require.NoError(t, x.MatMul(x).Err())
		return
	}
	child := testenv.ChildCommand(t)
	out, err := child.CombinedOutput()
	require.NoError(t, err, "%s", out)
	for _, folder := range []string{"/dev/shm", "/tmp"} {
		left, err := filepath.Glob(fmt.Sprintf("%s/__KMP_REGISTERED_LIB_%d_*", folder, child.Process.Pid))
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}
