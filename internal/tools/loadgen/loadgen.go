// Package loadgen times a function that some goroutines call in a closed loop:
// each starts its next call as soon as its last one returns.
package loadgen

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// maxSamples bounds the latencies that a run keeps, so that they do not swell the memory being measured.
const maxSamples = 1 << 14

// Result is one timed run.
type Result struct {
	Calls int64
	// Elapsed lasts until the last call returns.
	Elapsed time.Duration
	// Latencies has that of every call or, after many, an even sample of each caller's.
	Latencies []time.Duration
}

// Rate returns the calls in a second.
func (r Result) Rate() float64 { return float64(r.Calls) / r.Elapsed.Seconds() }

// Run calls f from each of the callers, once and then until d has passed, and
// waits for the calls in flight. The first error, or the end of ctx, stops it.
func Run(ctx context.Context, callers int, d time.Duration, f func() error) (Result, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var (
		total Result
		mu    sync.Mutex
		wg    sync.WaitGroup
	)
	start := time.Now()
	for range callers {
		wg.Go(func() {
			own, err := loop(ctx, start, d, max(maxSamples/callers, 16), f)
			if err != nil {
				stop(err)
			}
			mu.Lock()
			defer mu.Unlock()
			total.Calls += own.Calls
			total.Elapsed = max(total.Elapsed, own.Elapsed)
			total.Latencies = append(total.Latencies, own.Latencies...)
		})
	}
	wg.Wait()
	return total, context.Cause(ctx)
}

// loop is one caller. It reads the clock once a call, so its own few nanoseconds count as latency.
func loop(ctx context.Context, start time.Time, d time.Duration, samples int, f func() error) (Result, error) {
	r := Result{Elapsed: time.Since(start)}
	for ctx.Err() == nil && (r.Calls == 0 || r.Elapsed < d) {
		if err := f(); err != nil {
			return r, err
		}
		now := time.Since(start)
		r.Calls++
		if len(r.Latencies) < samples {
			r.Latencies = append(r.Latencies, now-r.Elapsed)
		} else if i := rand.Int64N(r.Calls); i < int64(samples) {
			r.Latencies[i] = now - r.Elapsed
		}
		r.Elapsed = now
	}
	return r, nil
}

// Percentile returns the least of the values that p percent of them do not exceed. It sorts them.
func Percentile[T time.Duration | float64](values []T, p float64) T {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[max(int(math.Ceil(p*float64(len(values))/100)), 1)-1]
}
