package main

import (
	"math"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// tolerance is for float32. It bounds a row's deviation, and each error as a share of the largest wanted value.
const tolerance = 1e-4

// reducedTolerance bounds a row's deviation in any reduced precision, ours or a peer's. It is wide, so that
// the settings that the peers' users run do count, and because random weights magnify rounding.
const reducedTolerance = 0.3

// check compares the worker's first result with the wanted one.
func (r *runner) check(c *contest, got, want []float64) error {
	if r.job.Load.Windows > 0 {
		return r.checkScores(got, want)
	}
	if r.job.Prompt != "" {
		return checkFirstToken(got)
	}
	if r.job.Question.Prompt != "" {
		return r.job.Question.check(got)
	}
	if strings.HasPrefix(r.job.Kind, "transcribe") {
		return r.checkWords(got, want)
	}
	if r.job.Kind == "translate" {
		return r.checkTranslations(got, want)
	}
	if r.noResult {
		want = nil
	}
	if len(got) != len(want) {
		return errors.Errorf("wrong result: %d values instead of %d", len(got), len(want))
	}
	if len(want) == 0 {
		return nil
	}
	largest := 0.0
	for i := range want {
		r.MaxError, largest = max(r.MaxError, math.Abs(got[i]-want[i])), max(largest, math.Abs(want[i]))
	}
	rows := func(values []float64) [][]float64 { return slices.Collect(slices.Chunk(values, len(want)/c.rows)) }
	gotRows, wantRows := rows(got), rows(want)
	worst, leastCosine := 0.0, 1.0
	for i, row := range gotRows {
		worst, leastCosine = max(worst, deviation(row, wantRows[i])), min(leastCosine, cosine(row, wantRows[i]))
	}

	allowed, right := tolerance, worst <= tolerance && r.MaxError <= tolerance*largest
	if r.reduced() {
		allowed, right, r.Cosine = reducedTolerance, worst <= reducedTolerance, leastCosine
	}
	if !right {
		err := errors.Errorf("wrong result: off by %.2g, with a deviation of %.2g where %g is allowed", r.MaxError, worst, allowed)
		r.MaxError, r.Cosine = 0, 0 // JSON has no NaN
		return err
	}
	// The inputs of a batch are alike, so another row's result may lie within the allowance.
	for i, row := range gotRows {
		for j, other := range wantRows {
			if distance(row, other) < distance(row, wantRows[i]) {
				return errors.Errorf("wrong result: row %d is nearer to what is wanted for row %d", i, j)
			}
		}
	}
	return nil
}

// deviation is the size of a row's error, as a share of the wanted row's spread about its mean.
// A cosine would miss a wrong scale, and nearly any error in logits that share a large offset.
func deviation(got, want []float64) float64 {
	mean := 0.0
	for _, v := range want {
		mean += v / float64(len(want))
	}
	return distance(got, want) / distance(want, slices.Repeat([]float64{mean}, len(want)))
}

func distance(a, b []float64) (d float64) {
	for i := range a {
		d = math.Hypot(d, a[i]-b[i])
	}
	return d
}

func cosine(a, b []float64) float64 {
	var ab, aa, bb float64
	for i := range a {
		ab, aa, bb = ab+a[i]*b[i], aa+a[i]*a[i], bb+b[i]*b[i]
	}
	return ab / max(math.Sqrt(aa*bb), math.SmallestNonzeroFloat64)
}
