package main

import (
	"fmt"
	"math"
	"strconv"
)

// A target bounds one entrant's measure, or its ratio to the best of some others'.
type target struct {
	what            string
	measure         measure
	of              string
	against         []string
	atLeast, atMost float64 // one is set, which also says whether more is better
}

type measure func(*figure) float64

func rate(f *figure) float64        { return f.Rate }
func median(f *figure) float64      { return f.P50.Seconds() }
func quickness(f *figure) float64   { return 1 / f.P50.Seconds() }
func peakRSS(f *figure) float64     { return float64(f.PeakRSS) }
func osThreads(f *figure) float64   { return float64(f.Threads) }
func allocations(f *figure) float64 { return f.Allocations }

// value is NaN if an entrant that it needs has no figures.
func (t target) value(rec *record) float64 {
	of := func(name string) float64 {
		if f := rec.figure(name); f != nil && f.Failure == "" {
			return t.measure(f)
		}
		return math.NaN()
	}
	best := 1.0
	for i, name := range t.against {
		switch v := of(name); {
		case i == 0:
			best = v
		case t.atLeast > 0:
			best = max(best, v)
		default:
			best = min(best, v)
		}
	}
	return of(t.of) / best
}

// verdict gives the target's bound, its value and whether that meets it.
func (t target) verdict(v float64) []string {
	bound, met, towardsMiss := fmt.Sprint("≥ ", t.atLeast), v >= t.atLeast, math.Floor
	if t.atLeast == 0 {
		bound, met, towardsMiss = fmt.Sprint("≤ ", t.atMost), v <= t.atMost, math.Ceil
	}
	measured := strconv.FormatFloat(v, 'f', -1, 64)
	if t.against != nil {
		shown := v
		if !met { // so that a near miss does not print as its bound
			shown = towardsMiss(v*100) / 100
		}
		bound, measured = bound+" ×", fmt.Sprintf("%.2f ×", shown)
	}
	switch {
	case math.IsNaN(v):
		return []string{bound, absent, "not measured"}
	case met:
		return []string{bound, measured, "met"}
	}
	return []string{bound, measured, "**missed**"}
}

// targetTable judges the targets of the contests that have a record.
func targetTable(contests []*contest, records records) table {
	t := append(table{{"Work", "Measure", "Target", "Measured", "Verdict"}}, suiteTargets(standings(records))...)
	t = append(t, slimTargets(slimStandings(records))...)
	for _, c := range contests {
		if rec := records[c.key]; rec != nil {
			for _, target := range c.targets {
				t = append(t, append([]string{c.title, target.what}, target.verdict(target.value(rec))...))
			}
		}
	}
	return t
}
