package search

import "math"

const (
	// widestGap is how far below the top a logit still counts. Its weight is 1e-14 of the top's.
	widestGap = 32
	// decaySteps is how many entries of decayTable span a gap of one.
	decaySteps = 64
)

var decayTable = func() (table [widestGap*decaySteps + 1]float32) {
	for i := range table {
		table[i] = float32(math.Exp(-float64(i) / decaySteps))
	}
	return table
}()

// decay is exp(-gap) to float32's precision, for a gap from 0 to widestGap.
func decay(gap float32) float32 {
	// Adding this rounds the gap to a step, whose number is then the sum's low bits.
	const rounder = 1 << 23 / decaySteps
	sum := gap + rounder
	rest := float32(sum-rounder) - gap
	return decayTable[uint16(math.Float32bits(sum))] * (1 + rest*(1+0.5*rest))
}
