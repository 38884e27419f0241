package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == workerArg {
		main()
		return
	}
	testenv.Main(m)
}

func TestContestTimesRightWorkersAndRecordsTheRest(t *testing.T) {
	c := addition()
	right := c.entrants[0]
	wrong := *right.worker
	wrong.want = ramp[float64](2, addFloats)
	c.entrants = []entrant{right, {"wrong", &wrong, 1}, {"broken", ours("missing.pt2", wrong.job.Threads), 1}}

	rec, err := c.run(t.Context(), nil, schedule{rounds: 2, turn: time.Millisecond})
	require.NoError(t, err)
	f := rec.figure(right.name)
	assert.Empty(t, f.Failure)
	assert.GreaterOrEqual(t, f.Calls, int64(2))
	assert.Positive(t, f.P50)
	assert.Greater(t, f.PeakRSS, int64(10e6))
	assert.Greater(t, f.Threads, int64(1))
	assert.Contains(t, rec.figure("wrong").Failure, "wrong result: off by 1")
	assert.Contains(t, rec.figure("broken").Failure, "no such file")
	assert.Regexp(t, `\| wrong \| failed \|`, c.table(rec).markdown())
}

func TestTargetsAreJudgedAgainstTheBestRival(t *testing.T) {
	rec := &record{Figures: []figure{
		{Name: "ours", P50: 1000, Threads: 9}, {Name: "slow", P50: 3000}, {Name: "fast", P50: 1499}, {Name: "broken", Failure: "no"},
	}}
	rivals := []string{"slow", "fast"}
	for want, target := range map[string]target{
		"≥ 1.4 ×|1.50 ×|met":        {measure: quickness, against: rivals, atLeast: 1.4},
		"≥ 1.5 ×|1.49 ×|**missed**": {measure: quickness, against: rivals, atLeast: 1.5},
		"≤ 0.5 ×|0.67 ×|**missed**": {measure: median, against: rivals, atMost: 0.5},
		"≤ 9|9|met":                 {measure: osThreads, atMost: 9},
		"≥ 1 ×|–|not measured":      {measure: quickness, against: []string{"slow", "broken"}, atLeast: 1},
	} {
		target.of = "ours"
		assert.Equal(t, want, strings.Join(target.verdict(target.value(rec)), "|"))
	}
}

// uniform gives all of a contest's entrants the same figures.
func uniform(c *contest, p50 time.Duration) *record {
	rec := &record{Cores: 2}
	for _, e := range c.entrants {
		rec.Figures = append(rec.Figures, figure{Name: e.name, P50: p50, Load: 1, Rate: 1, PeakRSS: 1, Perplexity: 1})
	}
	return rec
}

func TestPublishKeepsWhatWasNotRun(t *testing.T) {
	root := t.TempDir()
	read := func(root, path string) string {
		text, err := os.ReadFile(filepath.Join(root, path))
		require.NoError(t, err)
		return string(text)
	}
	require.NoError(t, os.Mkdir(filepath.Join(root, "docs"), 0o700))
	require.NoError(t, os.Mkdir(filepath.Join(root, "bench"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(root, pagePath), []byte(read("..", pagePath)), 0o600))

	all := records{}
	for _, c := range allContests(2) {
		all[c.key] = uniform(c, 111*time.Second)
	}
	require.NoError(t, publish(root, all))
	before := read(root, pagePath)
	assert.NotContains(t, before, "not measured", "a target names an entrant that its contest lacks")
	assert.Contains(t, before, "| ≤ 20 |", "the limit on threads is for the cores of the record")
	assert.Contains(t, before, "\n## Method\n")
	assert.NoError(t, xml.Unmarshal([]byte(read(root, chartPath)), new(struct{})))

	require.NoError(t, publish(root, records{copying().key: uniform(copying(), 222*time.Second)}))
	after := read(root, pagePath)
	assert.Equal(t, 3, strings.Count(after, "222 s"))
	assert.Equal(t, before, strings.ReplaceAll(after, "222 s", "111 s"))

	_, err := fillPage(strings.Replace(after, "<!-- /bench -->", "", 1), all)
	assert.ErrorContains(t, err, "needs the lines")
}

func TestFlagsChooseContestsAndEntrants(t *testing.T) {
	plan := schedule{rounds: 1, turn: 1}
	chosen, err := (&options{sections: "speed,arrays", models: "mlp", batches: "16", only: "fp32.*one", schedule: plan}).choose(allContests(2))
	require.NoError(t, err)
	require.Len(t, chosen, 1)
	assert.Equal(t, "speed/mlp/16", chosen[0].key)
	assert.Len(t, chosen[0].entrants, 1)

	for want, o := range map[string]options{
		`-models has no "gpt"`:  {models: "gpt"},
		"nothing to run":        {sections: "serving", models: "mlp"},
		"cannot go with -write": {only: "fp32", write: true},
	} {
		o.schedule = plan
		_, err := o.choose(allContests(2))
		assert.ErrorContains(t, err, want)
	}
}
