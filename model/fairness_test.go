package model_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// BenchmarkSmallBesideLarge calls a small model beside 16 callers of a large one. It reports the small
// model's latency as a ratio to one large call. An op is one large call with its wait, so ns/op
// shows what the small model costs the large one. Give it -benchtime 20x or more.
func BenchmarkSmallBesideLarge(b *testing.B) {
	const largeCallers = 16
	e, err := engine.Get()
	require.NoError(b, err)
	for _, c := range []struct {
		name    string
		callers int
		pause   time.Duration
	}{
		{"OneCaller", 1, time.Millisecond},
		{"EightCallers", 8, time.Millisecond},
		{"Flood", 32, 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			m := ndtest.NewManager(b)
			small := timer(b, open(b, exportedPath("mlp")), m, m.Ones(ndarray.Float32, 1, 4))
			large := timer(b, open(b, scriptPath("spin")), m, m.Ones(ndarray.Float32, 1<<14), 10_000)

			ctx, stop := context.WithCancel(b.Context())
			var wg sync.WaitGroup
			for range largeCallers - 1 {
				wg.Go(func() {
					for ctx.Err() == nil {
						large()
					}
				})
			}
			// A call is slower with every core busy, so it is timed then, less the rounds that it waits.
			rounds := max(1, largeCallers/float64(e.Threads().Workers))
			unit := percentile([]time.Duration{large(), large(), large(), large(), large()}, 50) / rounds

			times := make([][]time.Duration, c.callers)
			for i := range times {
				wg.Go(func() {
					for ctx.Err() == nil {
						times[i] = append(times[i], small())
						time.Sleep(c.pause)
					}
				})
			}
			for b.Loop() {
				large()
			}
			stop()
			wg.Wait()

			all := slices.Concat(times...)
			b.ReportMetric(unit*1000, "ms/large")
			b.ReportMetric(percentile(all, 99)/unit, "p99/large")
			b.ReportMetric(percentile(all, 100)/unit, "max/large")
			b.ReportMetric(float64(len(all))/b.Elapsed().Seconds(), "small/s")
		})
	}
}

// timer returns a function that makes one prediction and says how long it took.
func timer(b *testing.B, net *model.Model, m *ndarray.NDManager, inputs ...any) func() time.Duration {
	return func() time.Duration {
		start := time.Now()
		out, err := net.Predict(context.Background(), m, inputs...)
		took := time.Since(start)
		if err != nil {
			b.Error(err)
		}
		_ = out.Array().Close()
		return took
	}
}

// percentile returns seconds, and sorts the times.
func percentile(times []time.Duration, p int) float64 {
	slices.Sort(times)
	return times[(len(times)-1)*p/100].Seconds()
}
