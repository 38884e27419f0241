package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/tools/loadgen"
	"github.com/ndtorch/ndtorch/threads"
)

// outcome is a finished trial.
type outcome struct {
	precision string
	setting   threadSetting
	trialResult
}

// typical returns the sample with the median throughput, for the i-th number of callers.
func (o outcome) typical(i int) sample {
	sorted := slices.SortedFunc(slices.Values(o.Samples[i]), func(a, b sample) int { return cmp.Compare(a.Rate, b.Rate) })
	return sorted[(len(sorted)-1)/2]
}

// benchReport prints each trial as it ends.
type benchReport struct {
	out      io.Writer
	trial    *trial
	format   string
	outcomes []outcome
}

func (r *benchReport) add(o outcome) {
	const row = "%-9s  %-10s  %7v  %10s  %8s  %8s  %8s\n"
	if r.outcomes == nil {
		fmt.Fprintf(r.out, "%s: %s, loaded in %s; %d CPUs\n", printable(r.trial.Path), r.format, loadgen.Time(o.Load), threads.Budget())
		for _, in := range r.trial.Inputs {
			fmt.Fprintln(r.out, "input", in)
		}
		fmt.Fprintf(r.out, "\n"+row, "precision", "threads", "callers", "calls/s", "p50", "p90", "p99")
	}
	r.outcomes = append(r.outcomes, o)
	for i, callers := range r.trial.Callers {
		s := o.typical(i)
		fmt.Fprintf(r.out, row, o.precision, o.setting.name, callers, loadgen.Number(s.Rate), loadgen.Time(s.P50), loadgen.Time(s.P90), loadgen.Time(s.P99))
	}
}

func (r *benchReport) conclude() {
	for i, o := range r.outcomes {
		if o.Profile != nil {
			fmt.Fprintf(r.out, "\nOne call's operators (precision %s, threads %s):\n%s", o.precision, o.setting.name, printableLines(o.Profile.String()))
		}
		if i+1 < len(r.outcomes) && r.outcomes[i+1].precision == o.precision {
			continue
		}
		rivals := slices.DeleteFunc(slices.Clone(r.outcomes), func(other outcome) bool { return other.precision != o.precision })
		if len(rivals) > 1 {
			best, share := recommend(rivals)
			fmt.Fprintf(r.out, "\nRecommended (precision %s): %s\nIt had at least %.0f%% of the best throughput at each number of callers.\n",
				o.precision, best.code, math.Floor(100*share))
		}
	}
}

// noiseMargin is the share of the best throughput by which a setting must beat the default.
const noiseMargin = 0.05

// recommend picks the setting that falls least behind the best, at its worst
// number of callers. It also returns its share of the best throughput there.
func recommend(rivals []outcome) (best threadSetting, share float64) {
	bestScore := -1.0
	for _, o := range rivals {
		worst := 1.0
		for _, other := range rivals {
			for i := range o.Samples {
				worst = min(worst, o.typical(i).Rate/other.typical(i).Rate)
			}
		}
		score := worst
		if o.setting.config == (threads.Config{}) {
			score += noiseMargin
		}
		if score > bestScore {
			best, share, bestScore = o.setting, worst, score
		}
	}
	return best, share
}

// writeBenchstat writes the format of `go test -bench`. As in a parallel benchmark, ns/op is the inverse of throughput.
func (r *benchReport) writeBenchstat(w io.Writer) error {
	var b strings.Builder
	// The model is in no key or name, since benchstat compares only what has the same ones.
	fmt.Fprintf(&b, "# %s %v\ngoos: %s\ngoarch: %s\n", printable(r.trial.Path), r.trial.Inputs, runtime.GOOS, runtime.GOARCH)
	for _, o := range r.outcomes {
		for i, samples := range o.Samples {
			for _, s := range samples {
				fmt.Fprintf(&b, "BenchmarkPredict/precision=%s/threads=%s/callers=%d-%d\t%d\t%.1f ns/op\t%d p50-ns\t%d p99-ns\n",
					o.precision, o.setting.name, r.trial.Callers[i], threads.Budget(), s.Calls, 1e9/s.Rate, s.P50, s.P99)
			}
		}
	}
	_, err := io.WriteString(w, b.String())
	return errors.WithStack(err)
}
