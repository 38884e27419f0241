package rows

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/gate"
)

// packing is a packer of batches of 100 rows. An item is its number of rows, and takes a second for
// each. A batch with 13 in it fails.
type packing struct {
	*Packer[int]
	mu      sync.Mutex
	batches [][]int
}

var errUnlucky = errors.New("unlucky")

func newPacking(workers, maxQueued int) *packing {
	p := &packing{}
	g := gate.New(gate.Limits{Workers: workers, IntraOp: 1, Tokens: workers, MaxQueued: maxQueued})
	p.Packer = NewPacker(g, 100, func(ctx context.Context, items []int) error {
		p.mu.Lock()
		p.batches = append(p.batches, items)
		p.mu.Unlock()
		for _, rows := range items {
			select {
			case <-time.After(time.Duration(rows) * time.Second):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if slices.Contains(items, 13) {
			return errUnlucky
		}
		return nil
	})
	return p
}

func (p *packing) call(ctx context.Context, items ...int) error {
	return p.Do(ctx, len(items), func(i int, add func(int, int) error) error { return add(items[i], items[i]) })
}

// start makes a call that has reached the packer when start returns.
func (p *packing) start(ctx context.Context, items ...int) <-chan error {
	done := make(chan error, 1)
	go func() { done <- p.call(ctx, items...) }()
	synctest.Wait()
	return done
}

func TestALongCallKeepsEveryWorkerBusyAndPreparesLittleAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := newPacking(16, 0), time.Now()
		done := p.start(t.Context(), slices.Repeat([]int{10}, 3200)...)
		assert.Less(t, p.Stats().WaitingRows, int64(4000))
		require.NoError(t, <-done)
		assert.InDelta(t, 2000, time.Since(began).Seconds(), 100)
		assert.Equal(t, PackerStats{Batches: int64(len(p.batches)), Items: 3200, Rows: 32000}, p.Stats())
	})
}

func TestCallsThatWaitAreMergedAndFailApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPacking(1, 0)
		calls := []<-chan error{p.start(t.Context(), 1), p.start(t.Context(), 2), p.start(t.Context(), 13), p.start(t.Context(), 4)}
		assert.EqualValues(t, 3, p.Stats().WaitingItems)
		for i, want := range []error{nil, nil, errUnlucky, nil} {
			assert.Equal(t, want, <-calls[i])
		}
		assert.Equal(t, [][]int{{1}, {2, 13, 4}, {2}, {13}, {4}}, p.batches)
	})
}

func TestAShortCallDoesNotWaitForAllOfALongOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := newPacking(1, 0), time.Now()
		long := p.start(t.Context(), slices.Repeat([]int{10}, 1000)...)
		require.NoError(t, p.call(t.Context(), 1))
		assert.Less(t, time.Since(began), 600*time.Second)
		require.NoError(t, <-long)
	})
}

func TestACancelledCallLeavesAtOnceAndStopsItsBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := newPacking(1, 1), time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		running, waiting := p.start(ctx, 50, 50, 50), p.start(ctx, 7)
		require.ErrorIs(t, p.call(t.Context(), 1), gate.ErrBusy)
		cancel()
		require.ErrorIs(t, <-running, context.Canceled)
		require.ErrorIs(t, <-waiting, context.Canceled)
		p.Wait()
		assert.Zero(t, time.Since(began))
		assert.Zero(t, p.Stats().WaitingItems)
		assert.NoError(t, p.call(t.Context(), 1))
	})
}

func TestAnItemThatCannotBePreparedFailsItsCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPacking(2, 0)
		err := p.Do(t.Context(), 100, func(i int, add func(int, int) error) error {
			if i == 20 {
				return errUnlucky
			}
			return add(10, 10)
		})
		assert.Equal(t, errUnlucky, err)
		p.Wait()
	})
}
