package ndarray_test

import (
	"bytes"
	"log/slog"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// balanced fails the test unless it ends with the counts and bytes that it began with.
func balanced(t *testing.T) {
	before := stats(t)
	t.Cleanup(func() {
		after := stats(t)
		after.PeakNativeBytes = before.PeakNativeBytes
		assert.Equal(t, before, after)
	})
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) { l <- string(line); return len(line), nil }

func captureLog(t *testing.T) logLines {
	lines, old := make(logLines, 100), slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(lines, nil)))
	t.Cleanup(func() { slog.SetDefault(old) })
	return lines
}

func TestCloseFreesTheWholeTree(t *testing.T) {
	balanced(t)
	m := root(t)
	sub := m.NewSubManager().NewSubManager(ndarray.WithName("inner"))
	a := sub.Ones(ndarray.Float32, 8)
	require.NoError(t, m.Close())
	require.NoError(t, m.Close())
	require.NoError(t, a.Close())

	require.ErrorIs(t, a.Relu().Err(), ndarray.ErrClosed)
	require.ErrorIs(t, sub.Zeros(ndarray.Bool).Err(), ndarray.ErrClosed)
	require.ErrorContains(t, sub.Zeros(ndarray.Bool).Err(), `manager "inner"`)
	require.ErrorIs(t, m.NewSubManager().Zeros(ndarray.Bool).Err(), ndarray.ErrClosed)
	require.ErrorIs(t, m.Scope(func(*ndarray.NDManager) error { return nil }), ndarray.ErrClosed)
}

func TestAScopeClosesOnPanic(t *testing.T) {
	m := ndtest.NewManager(t)
	balanced(t)
	assert.Panics(t, func() {
		_ = m.Scope(func(s *ndarray.NDManager) error { panic(s.Ones(ndarray.Float32, 8)) })
	})
}

func TestAMillionSubManagersLeaveTheHeapFlat(t *testing.T) {
	m := ndtest.NewManager(t)
	heap := func() int64 {
		var s runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&s)
		return int64(s.HeapAlloc)
	}
	before := heap()
	for range 1_000_000 {
		_ = m.NewSubManager().Close()
	}
	assert.Less(t, heap()-before, int64(256<<10))
}

func TestALookupInALongLivedTableIsFreedWithTheRequest(t *testing.T) {
	table := ndarray.FromSlice(ndtest.NewManager(t), []float32{0, 1, 10, 11, 20, 21}, 3, 2)
	balanced(t)
	request := root(t)
	rows := table.Embedding(ndarray.FromSlice(request, []int{2, 0}))
	assert.Equal(t, []float32{20, 21, 0, 1}, values[float32](t, rows))
	require.NoError(t, request.Close())
	require.ErrorIs(t, rows.Err(), ndarray.ErrClosed)
}

func TestAViewKeepsItsStorageAlive(t *testing.T) {
	m := ndtest.NewManager(t)
	balanced(t)
	original := ndarray.FromSlice(m, []int{1, 2, 3, 4})
	view := original.Reshape(2, 2)
	assert.Equal(t, 1, original.RefCount())
	require.NoError(t, original.Close())
	assert.Equal(t, []int{1, 2, 3, 4}, values[int](t, view))
	require.NoError(t, view.Close())
}

func TestShareCountsHolders(t *testing.T) {
	balanced(t)
	first, second := root(t), root(t)
	a := ndarray.FromSlice(first, []int{1, 2})
	bytesHeld := stats(t).NativeBytes
	b := second.Share(a)
	assert.Equal(t, []int{2, 2}, []int{a.RefCount(), b.RefCount()})
	require.NoError(t, first.Close())
	assert.Equal(t, []int{0, 1}, []int{a.RefCount(), b.RefCount()})
	assert.Equal(t, bytesHeld, stats(t).NativeBytes)
	assert.Equal(t, []int{1, 2}, values[int](t, b))
	require.ErrorIs(t, second.Share(a).Err(), ndarray.ErrClosed)
}

func TestCloseMayRaceWithUse(t *testing.T) {
	balanced(t)
	for range 200 {
		m := root(t)
		a := m.Ones(ndarray.Float32, 2000)
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				for range 5 {
					sum, err := ndarray.Item[float32](m.NewSubManager().Share(a).Add(a).Sum())
					if err != nil {
						assert.ErrorIs(t, err, ndarray.ErrClosed)
					} else {
						assert.Equal(t, float32(4000), sum)
					}
				}
			})
		}
		wg.Go(func() { assert.NoError(t, a.Close()) })
		wg.Go(func() { assert.NoError(t, m.Close()) })
		wg.Wait()
	}
}

func TestAForgottenManagerIsFreedAndLogged(t *testing.T) {
	balanced(t)
	lines := captureLog(t)
	defer ndarray.SetProfiling(ndarray.SetProfiling(true))
	keeper := root(t)
	kept := func() *ndarray.NDArray {
		m, err := ndarray.NewManager(ndarray.WithName("forgotten"), ndarray.Isolated())
		require.NoError(t, err)
		require.NoError(t, m.SetVariable("v", m.NewSubManager().Ones(ndarray.Float32, 100)))
		return keeper.Share(ndarray.FromSlice(m, []int{5}))
	}()
	require.Eventually(t, func() bool { runtime.GC(); return len(lines) > 0 }, time.Minute, time.Millisecond)
	assert.Regexp(t, `leak.*manager=forgotten arrays=2 created=\S+manager_test.go`, <-lines)
	assert.Equal(t, 1, kept.RefCount())
	assert.Equal(t, []int{5}, values[int](t, kept))
}

func TestACrowdedManagerWarnsOnce(t *testing.T) {
	lines := captureLog(t)
	m := ndtest.NewManager(t)
	a := m.Ones(ndarray.Float32)
	for range 100_010 {
		m.Share(a)
	}
	require.Len(t, lines, 1)
	assert.Contains(t, <-lines, "very many arrays")
}

func TestTheProfileShowsOpenArraysAndWhereOneWasClosed(t *testing.T) {
	defer ndarray.SetProfiling(ndarray.SetProfiling(true))
	m, profile := ndtest.NewManager(t), pprof.Lookup("ndtorch.arrays")
	a := m.Ones(ndarray.Float32, 3)
	var text bytes.Buffer
	require.NoError(t, profile.WriteTo(&text, 1))
	assert.Equal(t, 1, profile.Count())
	assert.Contains(t, text.String(), t.Name())

	require.NoError(t, m.Close())
	assert.Zero(t, profile.Count())
	_, where, _ := strings.Cut(a.Err().Error(), "was closed at ")
	assert.Contains(t, where, "manager_test.go:")
}
