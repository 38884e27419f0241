package loadgen

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"
)

func sleeping(d time.Duration) func() error {
	return func() error { time.Sleep(d); return nil }
}

func TestRunCountsCallsInFlightAndTheirTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, err := Run(t.Context(), 4, time.Second, sleeping(300*time.Millisecond))
		require.NoError(t, err)
		assert.EqualValues(t, 16, r.Calls)
		assert.Equal(t, 1200*time.Millisecond, r.Elapsed)
		assert.InDelta(t, 4/0.3, r.Rate(), 1e-9)
		assert.Len(t, r.Latencies, 16)
		assert.Equal(t, 300*time.Millisecond, Percentile(r.Latencies, 99))
	})
}

func TestRunCallsOnceGivenNoTime(t *testing.T) {
	r, err := Run(t.Context(), 3, 0, sleeping(0))
	require.NoError(t, err)
	assert.EqualValues(t, 3, r.Calls)
}

func TestRunSamplesALongRunEvenly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		r, err := Run(t.Context(), 1, 3*2*maxSamples*time.Millisecond, func() error {
			time.Sleep(time.Duration(1+calls/(2*maxSamples)) * time.Millisecond)
			calls++
			return nil
		})
		require.NoError(t, err)
		assert.Len(t, r.Latencies, maxSamples)
		assert.Equal(t, time.Millisecond, Percentile(r.Latencies, 45))
		assert.Equal(t, 2*time.Millisecond, Percentile(r.Latencies, 55))
	})
}

func TestRunStopsAtAnErrorOrCancellation(t *testing.T) {
	broken := errors.New("broken")
	var calls atomic.Int64
	_, err := Run(t.Context(), 8, time.Hour, func() error {
		if calls.Inc() == 100 {
			return broken
		}
		return nil
	})
	assert.ErrorIs(t, err, broken)

	ctx, cancel := context.WithCancel(t.Context())
	_, err = Run(ctx, 8, time.Hour, func() error { cancel(); return nil })
	assert.ErrorIs(t, err, context.Canceled)
}

func TestPercentileIsByNearestRank(t *testing.T) {
	for p, want := range map[float64]float64{0: 1, 25: 1, 50: 2, 51: 3, 99: 4, 100: 4} {
		assert.Equal(t, want, Percentile([]float64{4, 1, 3, 2}, p), p)
	}
	assert.Zero(t, Percentile([]float64{}, 50))
}

func TestTimeHasThreeDigits(t *testing.T) {
	for d, want := range map[time.Duration]string{
		713: "713 ns", 1000: "1.00 µs", 9996: "10.0 µs", 999_600: "1.00 ms", 86_440_000: "86.4 ms", time.Hour: "3,600 s",
	} {
		assert.Equal(t, want, Time(d))
	}
}
