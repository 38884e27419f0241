package main

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/model"
)

func checked(c *contest, precision model.Precision, got, want []float64) error {
	r := runner{entrant: entrant{job: job{Precision: precision}}}
	return r.check(c, got, want)
}

func TestWrongAnswersFailInEveryPrecision(t *testing.T) {
	const width = 100
	// Two rows that differ little, around a large offset, as logits do.
	want := make([]float64, 2*width)
	for i := range want {
		want[i] = -9 + math.Sin(float64(i%width)) + 0.01*math.Cos(float64(3*i))
	}
	each := func(change func(i int, v float64) float64) []float64 {
		got := slices.Clone(want)
		for i, v := range got {
			got[i] = change(i, v)
		}
		return got
	}
	one := func(at int, value float64) []float64 { return slices.Replace(slices.Clone(want), at, at+1, value) }
	wrong := map[string][]float64{
		"too short":        want[:width],
		"zeros":            make([]float64, len(want)),
		"the offset alone": each(func(int, float64) float64 { return -9 }),
		"5% too large":     each(func(_ int, v float64) float64 { return v * 1.05 }),
		"shifted":          each(func(_ int, v float64) float64 { return v + 0.5 }),
		"moved by a place": slices.Concat(want[1:], want[:1]),
		"rows swapped":     slices.Concat(want[width:], want[:width]),
		"one row repeated": slices.Concat(want[:width], want[:width]),
		"one value lost":   one(width+7, 0),
		"a NaN":            one(3, math.NaN()),
	}
	// The size of an error that is only rounding, in each precision.
	rounding := map[model.Precision]float64{model.AsExported: 1e-5, model.Int8: 1e-2, model.BFloat16: 1e-2}
	noisy := func(size float64) []float64 {
		return each(func(i int, v float64) float64 { return v + size*math.Sin(float64(i*i)) })
	}
	c := &contest{rows: 2}
	for precision, size := range rounding {
		assert.NoError(t, checked(c, precision, noisy(size), want), precision)
		assert.Error(t, checked(c, precision, noisy(100*size), want), precision)
		for fault, got := range wrong {
			assert.ErrorContains(t, checked(c, precision, got, want), "wrong result", "%s: %s", precision, fault)
		}
	}
}

func TestALanguageModelIsCheckedByItsScores(t *testing.T) {
	want := []float64{-1, -3, -9}
	for _, c := range []struct {
		precision model.Precision
		got       []float64
		right     bool
	}{
		{model.AsExported, []float64{-1.0005, -2.9995}, true},
		{model.AsExported, []float64{-1.002, -3}, false},
		{model.AsExported, []float64{-1}, false},
		{model.Int8, []float64{-1.1, -2.9}, true},
		{model.Int8, []float64{-3, -1}, false},
		{model.Int4, []float64{math.NaN(), -3}, false},
	} {
		r := runner{entrant: entrant{job: job{Precision: c.precision, Load: load{Windows: 1, Window: 3}}}}
		if assert.Equal(t, c.right, r.check(nil, c.got, want) == nil, c) && c.right {
			assert.InDelta(t, math.Exp(2), r.Perplexity, 1e-9)
			assert.InDelta(t, math.Exp(2), r.Float32Perplexity, 1e-9, "over the same tokens")
		}
	}
}

func TestAStartIsCheckedByItsFirstToken(t *testing.T) {
	r := runner{entrant: starting(smallLM, 1).entrants[0]}
	assert.NoError(t, r.check(nil, []float64{' ', 's', 'e', 'v', 'e', 'n'}, nil))
	assert.ErrorContains(t, r.check(nil, []float64{' ', 's', 'i', 'x'}, nil), `" six" instead of " seven"`)
}

func TestTokensThatRepeatTheTextAreGuessable(t *testing.T) {
	assert.Equal(t, 0, guessable([]int{1, 2, 3}, []int{3, 2, 1}))
	assert.Equal(t, 2, guessable([]int{1, 2, 3}, []int{1, 2, 3}))
	assert.Equal(t, 2, guessable([]int{1}, []int{5, 5, 5, 5}))
	assert.Equal(t, 0, guessable([]int{1, 2, 1}, []int{2}), "the prompt's own step gives the first token")
}
