package model_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// lookUp calls the "rows" model with rows of one id each, checks its result, and returns the size of its batch.
func lookUp(ctx context.Context, t *testing.T, net *model.Model, scale float32, ids ...int) (int, error) {
	m, err := ndarray.NewManager()
	if err != nil {
		return 0, err
	}
	defer func() { assert.NoError(t, m.Close()) }()
	out, err := net.Predict(ctx, m, ndarray.FromSlice(m, ids, len(ids), 1), ndarray.Kw("scale", scale))
	if err != nil {
		return 0, err
	}
	var want []float32
	for _, id := range ids {
		want = append(want, float32(2*id)*scale, float32(2*id+1)*scale)
	}
	ndtest.AssertValues(t, want, out.Key("rows").Array(), 0)
	assert.Equal(t, []int{len(ids), 2, 1}, out.Key("rows").Array().Shape())
	return ndarray.Item[int](out.Key("batch").Array().Index(0))
}

// atOnce makes the calls together, and returns the size of each one's batch, or 0 where it failed.
func atOnce(t *testing.T, net *model.Model, calls ...[]int) []int {
	sizes := make([]int, len(calls))
	var wg sync.WaitGroup
	for i, ids := range calls {
		wg.Go(func() { sizes[i], _ = lookUp(t.Context(), t, net, 1, ids...) })
	}
	wg.Wait()
	return sizes
}

func TestAFullBatchRunsAtOnceAndABadCallFailsAlone(t *testing.T) {
	balanced(t)
	net := open(t, scriptPath("rows"), model.WithBatching(4, time.Hour))
	assert.Equal(t, []int{4, 4, 4}, atOnce(t, net, []int{5}, []int{6, 7}, []int{8}))
	assert.Equal(t, []int{1, 0, 2}, atOnce(t, net, []int{5}, []int{-1}, []int{8, 9}))
	assert.Equal(t, []int{5}, atOnce(t, net, []int{1, 2, 3, 4, 5}))
}

func TestALoneCallRunsWhenItsWaitIsOver(t *testing.T) {
	assert.Equal(t, []int{1}, atOnce(t, open(t, scriptPath("rows"), model.WithBatching(4, time.Millisecond)), []int{7}))
}

func TestAnOutputCanBeAnOperatorsArgument(t *testing.T) {
	net, m := open(t, scriptPath("rows")), ndtest.NewManager(t)
	out, err := net.Predict(t.Context(), m, m.Full(ndarray.Int64, 3, 1, 1))
	require.NoError(t, err)
	sum, err := m.Call("aten::sum", out.Key("rows"))
	require.NoError(t, err)
	ndtest.AssertValues(t, []float32{13}, sum[0].(*ndarray.NDArray), 0)
}

func TestAnOutputWithTheBatchElsewhereIsNotSplit(t *testing.T) {
	lines := captureLog(t)
	// Two calls of one row give an output of two layers, which looks like two rows.
	net, m := open(t, scriptPath("layers"), model.WithBatching(2, time.Hour)), ndtest.NewManager(t)
	var wg sync.WaitGroup
	for i := range 2 {
		wg.Go(func() {
			out, _ := net.Predict(t.Context(), m, ndarray.FromSlice(m, []int{i + 1}))
			ndtest.AssertValues(t, []int{i + 1, -i - 1}, out.Array(), 0)
		})
	}
	wg.Wait()
	require.Len(t, lines, 1)
	assert.Contains(t, <-lines, "batching is off")
}

func TestMixedCallsAndCancellationsTouchNobodyElse(t *testing.T) {
	balanced(t)
	net := open(t, scriptPath("rows"), model.WithBatching(16, 200*time.Microsecond))
	var wg sync.WaitGroup
	for caller := range 64 {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(uint64(caller), 0))
			for range 40 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(2000))*time.Microsecond)
				if caller%2 == 0 {
					ctx = t.Context()
				}
				size, err := lookUp(ctx, t, net, float32(1+caller%3), random.Perm(1000)[:1+random.IntN(3)]...)
				if assert.LessOrEqual(t, size, 16); err != nil {
					assert.ErrorIs(t, err, ctx.Err())
				}
				cancel()
			}
		})
	}
	wg.Wait()
}
