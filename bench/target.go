package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// A target bounds one entrant's measure, or its ratio to the best of some others'.
type target struct {
	what            string
	measure         measure
	of              string
	against         []string
	atLeast, atMost float64 // one is set, which also says whether more is better
	aim             float64 // what we hope for, beyond the bound; 0: nothing more
	morePerCore     float64 // added to atMost for each core
}

type measure func(*figure) float64

func rate(f *figure) float64      { return f.Rate }
func median(f *figure) float64    { return f.P50.Seconds() }
func quickness(f *figure) float64 { return 1 / f.P50.Seconds() }
func peakRSS(f *figure) float64   { return float64(f.PeakRSS) }
func osThreads(f *figure) float64 { return float64(f.Threads) }

// value leaves out the rivals that were inaccurate. It is NaN if none is left, or if an entrant that it needs has no figures.
func (t target) value(rec *record) float64 {
	of := func(name string) float64 {
		if f := rec.figure(name); f != nil && f.Failure == "" {
			return t.measure(f)
		}
		return math.NaN()
	}
	if t.against == nil {
		return of(t.of)
	}
	best := math.NaN()
	for i, name := range slices.DeleteFunc(slices.Clone(t.against), rec.inaccurate) {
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

func (rec *record) inaccurate(name string) bool {
	f := rec.figure(name)
	return f != nil && f.Inaccurate
}

// ratio is an entrant's measure over the highest of some others'.
func (rec *record) ratio(m measure, of string, against ...string) float64 {
	return target{measure: m, of: of, against: against, atLeast: 1}.value(rec)
}

func geometricMean(values []float64) float64 {
	logs := 0.0
	for _, v := range values {
		logs += math.Log(v)
	}
	return math.Exp(logs / float64(len(values)))
}

// The outcomes of a target.
const (
	met         = "met"
	missed      = "**missed**"
	notMeasured = "not measured"
)

// A verdict is a target, judged and put into words.
type verdict struct{ work, what, bound, measured, outcome string }

// judge says whether a value meets the target.
func (t target) judge(work string, v float64) verdict {
	bound, within, towardsMiss := fmt.Sprint("≥ ", t.atLeast), v >= t.atLeast, math.Floor
	if t.atLeast == 0 {
		bound, within, towardsMiss = fmt.Sprint("≤ ", t.atMost), v <= t.atMost, math.Ceil
	}
	measured := strconv.FormatFloat(v, 'f', -1, 64)
	if t.against != nil {
		shown := v
		if !within { // so that a near miss does not print as its bound
			shown = towardsMiss(v*100) / 100
		}
		bound, measured = bound+"×", times(shown)
	}
	if t.aim != 0 {
		bound += fmt.Sprintf(" (aim %v×)", t.aim)
	}
	switch {
	case math.IsNaN(v):
		return verdict{work, t.what, bound, absent, notMeasured}
	case within:
		return verdict{work, t.what, bound, measured, met}
	}
	return verdict{work, t.what, bound, measured, missed}
}

// verdicts judges the targets of the contests that have a record.
func verdicts(sections []section, all records) (list []verdict) {
	for _, s := range sections {
		if s.verdicts != nil {
			list = append(list, s.verdicts(all)...)
		}
		for _, c := range s.measured(all) {
			rec := all[c.key]
			for _, t := range c.targets {
				t.atMost += t.morePerCore * float64(rec.Cores)
				list = append(list, t.judge(c.title, t.value(rec)))
			}
		}
	}
	return list
}

func verdictTable(list []verdict) table {
	t := table{{"Work", "Measure", "Target", "Measured", "Verdict"}}
	for _, v := range list {
		t = append(t, []string{v.work, v.what, v.bound, v.measured, v.outcome})
	}
	return t
}

// shortfalls is the page's account of the targets. It leaves their figures to the sections' tables.
func shortfalls(list []verdict) string {
	unmet := slices.DeleteFunc(slices.Clone(list), func(v verdict) bool { return v.outcome == met })
	count := fmt.Sprintf("%d of %d targets are met.", len(list)-len(unmet), len(list))
	if len(unmet) == 0 {
		return count + "\n"
	}
	t := table{{"Work", "Measure", "Target", "Verdict"}}
	for _, v := range unmet {
		t = append(t, []string{v.work, v.what, v.bound, v.outcome})
	}
	return count + " These are not, and their figures are in the sections below.\n\n" + t.markdown()
}
