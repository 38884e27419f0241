package loadgen

import (
	"math"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// Number prints three significant digits, or all those of a large whole number.
func Number(v float64) string {
	switch {
	case v >= 99.95:
		return humanize.Comma(int64(math.Round(v)))
	case v >= 9.995:
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return strconv.FormatFloat(v, 'f', 2, 64)
}

// Time prints a duration to three significant digits.
func Time(d time.Duration) string {
	v := float64(d)
	for _, unit := range []string{" ns", " µs", " ms"} {
		if v < 999.5 {
			return Number(v) + unit
		}
		v /= 1000
	}
	return Number(v) + " s"
}
