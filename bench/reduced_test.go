package main

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOurFasterReducedPrecisionMeetsTheFastestAccuratePeer(t *testing.T) {
	rec := &record{Figures: []figure{
		{Name: oursPT2E + oneThread, P50: 1},
		{Name: oursFloat32 + oneThread, P50: 2},
		{Name: oursInt8 + oneThread, P50: 20},
		{Name: oursBFloat16 + oneThread, P50: 10},
		{Name: "rough" + oneThread, Failure: "no", Inaccurate: true},
		{Name: "slow" + oneThread, P50: 40},
		{Name: "fast" + oneThread, P50: 30},
		{Name: oursInt8 + allCores, P50: 5},
		{Name: "crashed" + allCores, Failure: "no"},
		{Name: "slow" + allCores, P50: 20},
	}}
	list := reducedStandings(records{"reduced/gru": rec})
	require.Len(t, list, 1)
	assert.InDelta(t, 3, list[0].oneThread, 1e-9)
	assert.True(t, math.IsNaN(list[0].allCores), "a peer that crashed might have been the fastest")
}

func TestBFloat16RacesOnlyOnACPUThatHasIt(t *testing.T) {
	names := func(bfloat16 bool) (names []string) {
		o := options{sections: "reduced/resnet18", only: "(ndtorch|OpenVINO).*all cores", bfloat16: bfloat16, schedule: schedule{rounds: 1, turn: 1}}
		chosen, err := o.choose(allSections(2))
		require.NoError(t, err)
		for _, e := range chosen[0].contests[0].entrants {
			names = append(names, e.name[:len(e.name)-len(allCores)])
		}
		return names
	}
	assert.Equal(t, []string{oursInt8, "OpenVINO int8", "OpenVINO fp32"}, names(false))
	assert.Equal(t, []string{oursInt8, oursBFloat16, "OpenVINO int8", "OpenVINO int8 with bf16", "OpenVINO bf16", "OpenVINO fp32"}, names(true))
}
