package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnotherCheckoutTakesThePlaceOfThePeers(t *testing.T) {
	o := options{against: "other", sections: "suite,slim", models: "gru", schedule: schedule{rounds: 1, turn: 1}}
	chosen, err := o.choose(allSections(2))
	require.NoError(t, err)
	contests, other := contestsOf(chosen), &checkout{}
	other.enter(contests)
	require.Len(t, contests, 1)
	entrants := contests[0].entrants
	require.Len(t, entrants, 4)
	for i, name := range []string{oursFloat32 + oneThread, oursFloat32 + allCores} {
		ours, twin := entrants[2*i], entrants[2*i+1]
		assert.Equal(t, name, ours.name)
		assert.Nil(t, ours.checkout)
		assert.Same(t, other, twin.checkout)
		assert.Equal(t, ours.job, twin.job)
	}
}

func TestAnotherCheckoutsWorkerHasItsOwnFolders(t *testing.T) {
	inputs := filepath.Join(t.TempDir(), "texts.json")
	require.NoError(t, os.WriteFile(inputs, []byte(`["a text"]`), 0o600))
	other := &checkout{root: t.TempDir(), scratch: t.TempDir()}
	command, err := other.command(job{Inputs: inputs})
	require.NoError(t, err)
	assert.Subset(t, command, []string{other.root, other.program()})
	var j job
	require.NoError(t, json.Unmarshal([]byte(command[len(command)-1]), &j))
	assert.NotEqual(t, filepath.Dir(inputs), filepath.Dir(j.Inputs))
	assert.Equal(t, `["a text"]`, readFile(t, j.Inputs))

	_, err = buildCheckout(t.Context(), other.root, t.TempDir())
	assert.ErrorContains(t, err, "needs the top folder of a checkout")
}

func TestCheckoutsAreComparedRoundByRound(t *testing.T) {
	contests := []*contest{{key: "a"}}
	rec := &record{Figures: []figure{
		// The medians of these two are equal, though the first is twice as fast in most rounds.
		{Name: "x", PeakRSS: 3, rates: []float64{2, 4, 1}}, {Name: "x" + theirs, PeakRSS: 1, rates: []float64{1, 2, 4}},
		{Name: "y", PeakRSS: 1, rates: []float64{8}}, {Name: "y" + theirs, PeakRSS: 3, rates: []float64{1}},
	}}
	assert.Equal(t, table{
		{"a", "x", "2.00×", "3.00×"},
		{"a", "y", "8.00×", "0.33×"},
		{"Geometric mean", "", "4.00×", "1.00×"},
	}, comparison(contests, records{"a": rec})[1:])

	rec.Figures[3] = figure{Name: "y" + theirs, Failure: "no"}
	assert.Equal(t, []string{"Geometric mean", "", absent, absent}, comparison(contests, records{"a": rec})[3])
}
