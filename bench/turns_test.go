package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/model"
)

var rightAnswer, roughAnswer = []float32{1, 2, 3}, []float32{1, 3, 2}

// scripted is a peer in int8 that gives an answer, and claims a rate in each turn.
func scripted(t *testing.T, name, team string, answer []float32, rate int) entrant {
	output, err := binary.Append(nil, binary.NativeEndian, answer)
	require.NoError(t, err)
	said, err := json.Marshal(hello{Output: output, Facts: facts{WeightBytes: 7}})
	require.NoError(t, err)
	script := fmt.Sprintf(`echo '%s'; while read -r _; do echo '{"Calls":1,"Rate":%d}'; done`, said, rate)
	return entrant{name: name, team: team, host: inPython, job: job{Precision: model.Int8}, command: []string{"sh", "-c", script}}
}

func raced(t *testing.T, p pace, plan schedule, entrants ...entrant) *record {
	c := &contest{net: suite[0], rows: 1, want: []float64{1, 2, 3}, pace: p, entrants: entrants}
	rec, err := c.run(t.Context(), plan)
	require.NoError(t, err)
	return rec
}

func TestAnInaccuratePeerDoesNotCountAndItsReserveEnters(t *testing.T) {
	needed, spare := scripted(t, "needed", "a", rightAnswer, 1), scripted(t, "spare", "b", rightAnswer, 1)
	needed.reserve, spare.reserve = true, true
	rec := raced(t, quick, schedule{rounds: 1}, scripted(t, "rough", "a", roughAnswer, 9), needed, scripted(t, "fine", "b", rightAnswer, 2), spare)
	assert.Equal(t, "inaccurate", rec.figure("rough").cell(throughput))
	assert.Equal(t, "1.00", rec.figure("needed").cell(throughput))
	assert.Nil(t, rec.figure("spare"))
	assert.Zero(t, records{"": rec}.failures())
}

func TestOnlyAPeersReducedPrecisionMayBeInaccurate(t *testing.T) {
	ours, exact := scripted(t, "ours", "", roughAnswer, 1), scripted(t, "exact", "", roughAnswer, 1)
	ours.host, exact.job.Precision = inGo, model.AsExported
	crashed := scripted(t, "crashed", "", rightAnswer, 1)
	crashed.command = []string{"false"}
	assert.Equal(t, 3, records{"": raced(t, quick, schedule{rounds: 1}, ours, exact, crashed)}.failures())
}

func TestASettingThatTrailsItsTeamLeavesAfterItsTrial(t *testing.T) {
	entrants := []entrant{scripted(t, "behind", "a", rightAnswer, 2), scripted(t, "ahead", "a", rightAnswer, 3), scripted(t, "alone", "b", rightAnswer, 1)}
	for trial, turns := range map[time.Duration]int64{0: 1, time.Hour: 4} {
		rec := raced(t, slow, schedule{rounds: 4, trial: trial}, entrants...)
		assert.Equal(t, turns, rec.figure("behind").Calls)
		assert.InDelta(t, 2, rec.figure("behind").Rate, 0)
		assert.EqualValues(t, 4, rec.figure("ahead").Calls)
		assert.EqualValues(t, 4, rec.figure("alone").Calls)
	}
}

func TestAnUntimedContestKeepsWhatTheWorkersSay(t *testing.T) {
	f := raced(t, untimed, schedule{rounds: 4}, scripted(t, "peer", "", rightAnswer, 1)).figure("peer")
	assert.Zero(t, f.Calls)
	assert.EqualValues(t, 7, f.WeightBytes)
}

func TestAStartIsTimedInANewProcessEachTurn(t *testing.T) {
	log := filepath.Join(t.TempDir(), "starts")
	require.NoError(t, os.WriteFile(log, nil, 0o600))
	e := scripted(t, "peer", "", rightAnswer, 1000)
	e.restarts, e.command = true, []string{"sh", "-c", `echo >> "$0"; sleep 0.02; ` + e.command[2], log}
	f := raced(t, slow, schedule{rounds: 3}, e).figure("peer")
	assert.Equal(t, 1+3, strings.Count(readFile(t, log), "\n"))
	assert.GreaterOrEqual(t, f.P50, 20*time.Millisecond)
	assert.Positive(t, f.PeakRSS)
}
