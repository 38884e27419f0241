package model_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
	"github.com/ndtorch/ndtorch/threads"
)

// occupy takes every worker until the function that it returns is called.
func occupy(t *testing.T) (workers int64, release func()) {
	e, err := engine.Get()
	require.NoError(t, err)
	var grants []func()
	for range gate.Of(e).Limits().Workers {
		grant, err := gate.Of(e).Acquire(t.Context(), new(gate.Source), true)
		require.NoError(t, err)
		grants = append(grants, func() { gate.Of(e).Release(grant) })
	}
	release = sync.OnceFunc(func() {
		for _, giveBack := range grants {
			giveBack()
		}
	})
	t.Cleanup(release)
	return int64(len(grants)), release
}

func TestFiveThousandCallsQueueInGoAndTheLateOnesLeave(t *testing.T) {
	if !testenv.Child(t, "GOMAXPROCS=2") {
		return
	}
	net, m := open(t, scriptPath("spin")), ndtest.NewManager(t)
	workers, release := occupy(t)
	var patient, late sync.WaitGroup
	for i := range 2500 {
		x := ndarray.FromSlice(m, []int{i})
		patient.Go(func() {
			out, _ := net.Predict(t.Context(), m, x, 100)
			ndtest.AssertValues(t, []int{i + 100}, out.Array(), 0)
		})
		late.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			_, err := net.Predict(ctx, m, x, 100)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		})
	}
	late.Wait()
	await(t, workers, 2500)
	release()
	patient.Wait()
	assert.LessOrEqual(t, testenv.Status(t, "Threads"), 2*2+16)
}

func TestEachErrorReachesItsOwnCaller(t *testing.T) {
	net, want := open(t, scriptPath("mlp")), scriptResults(t)["mlp"]
	var wg sync.WaitGroup
	for i := range 64 {
		m := ndtest.NewManager(t)
		wg.Go(func() {
			for range 20 {
				if i%2 == 0 {
					out, _ := net.Predict(t.Context(), m, ndarray.FromSlice(m, want.Input, want.Shape...))
					ndtest.AssertValues(t, want.Output, out.Array(), 1e-5)
				} else if _, err := net.Predict(t.Context(), m, m.Ones(ndarray.Float32, 1, 100+i)); assert.Error(t, err) {
					assert.Contains(t, err.Error(), "1x"+strconv.Itoa(100+i))
					assert.NotContains(t, err.Error(), "frame #")
				}
			}
		})
	}
	wg.Wait()
}

func TestCloseWaitsForQueuedCallsWhichHoldTheirInputs(t *testing.T) {
	balanced(t)
	net, m := open(t, scriptPath("spin")), ndtest.NewManager(t)
	workers, release := occupy(t)
	x := ndarray.FromSlice(m, []int{1})
	var wg sync.WaitGroup
	wg.Go(func() {
		out, _ := net.Predict(t.Context(), m, x, 2)
		ndtest.AssertValues(t, []int{3}, out.Array(), 0)
	})
	await(t, workers, 1)
	require.NoError(t, x.Close())

	closed := make(chan error, 1)
	go func() { closed <- net.Close() }()
	require.Eventually(t, func() bool { _, err := net.Predict(t.Context(), m); return errors.Is(err, model.ErrClosed) }, time.Minute, time.Millisecond)
	assert.Empty(t, closed)
	release()
	require.NoError(t, <-closed)
	wg.Wait()
	_, err := net.Clone()
	require.ErrorIs(t, err, model.ErrClosed)
}

func TestEveryKindOfWaitIsBoundedAndCancellable(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	_, err := engine.Init(engine.Config{Threads: threads.Throughput(), MaxQueued: 3})
	require.NoError(t, err)
	for _, net := range []*model.Model{
		open(t, scriptPath("layers")), open(t, scriptPath("counter")), open(t, scriptPath("layers"), model.WithBatching(100, time.Hour)),
	} {
		// One call is cancelled through its manager, and the others through their own context.
		ctx, cancel := context.WithCancel(t.Context())
		m, watched := ndtest.NewManager(t), ndtest.NewManager(t, ndarray.WithContext(ctx))
		x := m.Ones(ndarray.Float32, 1)
		workers, release := occupy(t)
		errs := make(chan error)
		go func() { _, err := net.Predict(t.Context(), watched, x); errs <- err }()
		for range 2 {
			go func() { _, err := net.Predict(ctx, m, x); errs <- err }()
		}
		await(t, workers, 3)
		_, err = net.Predict(t.Context(), m, x)
		require.ErrorIs(t, err, engine.ErrBusy)
		cancel()
		for range 3 {
			require.ErrorIs(t, <-errs, context.Canceled)
		}
		await(t, workers, 0)
		release()
	}
}

func TestACallThatWasAdmittedIsNeverRefused(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	e, err := engine.Init(engine.Config{Threads: threads.Throughput(), MaxQueued: 2})
	require.NoError(t, err)
	g, m := gate.Of(e), ndtest.NewManager(t)
	for _, net := range []*model.Model{open(t, scriptPath("counter")), open(t, scriptPath("layers"), model.WithBatching(2, time.Hour))} {
		workers, release := occupy(t)
		var wg sync.WaitGroup
		for range 2 {
			x := m.Ones(ndarray.Float32, 1, 1)
			wg.Go(func() {
				_, err := net.Predict(t.Context(), m, x)
				assert.NotErrorIs(t, err, engine.ErrBusy)
			})
		}
		// The second call of the stateful model waits for its turn. The other two wait as one batch.
		waiting := map[bool]int64{true: 2, false: 1}[net.Signature().Stateful]
		require.Eventually(t, func() bool { return stats(t).Queued == waiting && stats(t).Running == workers }, time.Minute, time.Millisecond)
		time.Sleep(20 * time.Millisecond)

		// Others take every worker and fill the queue, and stay until the calls have come back to the gate.
		leave := make(chan struct{})
		for range workers + 2 {
			wg.Go(func() {
				// A new source goes behind those that are waiting.
				grant, _ := g.Acquire(gate.Admitted(context.Background()), new(gate.Source), true)
				<-leave
				g.Release(grant)
			})
		}
		await(t, workers, waiting+workers+2)
		release()
		time.Sleep(50 * time.Millisecond)
		close(leave)
		wg.Wait()
	}
}

func TestLoadAndCloneWaitForAWorker(t *testing.T) {
	net := open(t, scriptPath("counter"))
	workers, release := occupy(t)
	var wg sync.WaitGroup
	for _, create := range []func() (*model.Model, error){net.Clone, func() (*model.Model, error) { return model.Load(scriptPath("mlp")) }} {
		wg.Go(func() {
			if made, err := create(); assert.NoError(t, err) {
				assert.NoError(t, made.Close())
			}
		})
	}
	await(t, workers, 2)
	release()
	wg.Wait()
}

func TestNestedOutputsLeaveMemoryFlat(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	net, m := open(t, scriptPath("nested")), ndtest.NewManager(t)
	x := m.Ones(ndarray.Float32, 16<<10) // A leak of one in each call would be 320 MB.
	call := func(times int) {
		for range times {
			require.NoError(t, m.Scope(func(s *ndarray.NDManager) error {
				_, err := net.Predict(t.Context(), s, []any{x}, map[string]any{"a": x, "b": x}, []any{x, x})
				return err
			}))
		}
	}
	call(2000)
	rss, held := testenv.Status(t, "VmRSS"), stats(t).NativeBytes
	call(5000)
	assert.Equal(t, held, stats(t).NativeBytes)
	assert.Less(t, testenv.Status(t, "VmRSS")-rss, 16<<10)
}
