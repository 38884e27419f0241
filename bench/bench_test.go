package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == workerArg {
		main()
		return
	}
	testenv.Main(m)
}

// tensor is one of a fixture's, in float32.
type tensor struct {
	Shape []int
	Data  []byte
}

// predictor is an entrant that runs a file on one input.
func predictor(t *testing.T, name, file string, shape []int, input []float64) entrant {
	m, err := ndarray.NewManager()
	require.NoError(t, err)
	defer m.Close()
	j := job{Kind: "predict", File: file, Inputs: filepath.Join(t.TempDir(), "inputs.npz"), InputNames: []string{"x"}}
	require.NoError(t, arrayio.Save(j.Inputs, map[string]*ndarray.NDArray{"x": ndarray.FromSlice(m, input, shape...).To(ndarray.Float32)}))
	text, err := json.Marshal(j)
	require.NoError(t, err)
	return entrant{name: name, job: j, command: []string{os.Args[0], workerArg, string(text)}}
}

func TestContestTimesRightWorkersAndRecordsTheRest(t *testing.T) {
	const fixture = "../model/testdata/exported/mlp"
	var cases []struct {
		Args struct{ Items []tensor }
		Want tensor
	}
	require.NoError(t, json.Unmarshal([]byte(readFile(t, fixture+".cases.json")), &cases))
	shape, input := cases[0].Args.Items[0].Shape, decode(cases[0].Args.Items[0].Data)
	c := &contest{net: mlp, rows: shape[0], want: decode(cases[0].Want.Data), entrants: []entrant{
		predictor(t, "right", fixture+".pt2", shape, input),
		predictor(t, "wrong", fixture+".pt2", shape, make([]float64, len(input))),
		predictor(t, "broken", "missing.pt2", shape, input),
	}}

	rec, err := c.run(t.Context(), schedule{rounds: 2, turn: time.Millisecond})
	require.NoError(t, err)
	f := rec.figure("right")
	assert.Empty(t, f.Failure)
	assert.GreaterOrEqual(t, f.Calls, int64(2))
	assert.Len(t, f.rates, 2)
	assert.Positive(t, f.P50)
	assert.Greater(t, f.PeakRSS, int64(10e6))
	assert.Greater(t, f.Threads, int64(1))
	assert.Contains(t, rec.figure("wrong").Failure, "wrong result: off by")
	assert.Contains(t, rec.figure("broken").Failure, "no such file")
	assert.Contains(t, entrantTable(rec).markdown(), "| wrong | failed |")
	assert.Equal(t, 2, records{"": rec}.failures())
}

func TestTargetsAreJudgedAgainstTheBestRival(t *testing.T) {
	rec := &record{Figures: []figure{
		{Name: "ours", P50: 1000, Threads: 9}, {Name: "slow", P50: 3000}, {Name: "fast", P50: 1499}, {Name: "broken", Failure: "no"},
		{Name: "rough", Failure: "no", Inaccurate: true},
	}}
	rivals := []string{"slow", "fast"}
	for want, target := range map[string]target{
		"≥ 1.4×|1.50×|met":        {measure: quickness, against: rivals, atLeast: 1.4},
		"≥ 1.5×|1.49×|**missed**": {measure: quickness, against: rivals, atLeast: 1.5},
		"≤ 0.5×|0.67×|**missed**": {measure: median, against: rivals, atMost: 0.5},
		"≤ 9|9|met":               {measure: osThreads, atMost: 9},
		"≥ 1×|–|not measured":     {measure: quickness, against: []string{"slow", "broken"}, atLeast: 1},
		"≥ 2×|3.00×|met":          {measure: quickness, against: []string{"rough", "slow"}, atLeast: 2},
		"≥ 2×|–|not measured":     {measure: quickness, against: []string{"rough"}, atLeast: 2},
		"≥ 2× (aim 4×)|3.00×|met": {measure: quickness, against: []string{"slow"}, atLeast: 2, aim: 4},
	} {
		target.of = "ours"
		v := target.judge("", target.value(rec))
		assert.Equal(t, want, v.bound+"|"+v.measured+"|"+v.outcome)
	}
}

func TestAPeerIsShownAtItsFastestSetting(t *testing.T) {
	rec := &record{Figures: []figure{
		{Name: "peer, broken", Failure: "no"}, {Name: "peer", Rate: 1}, {Name: "peer, tuned", Rate: 3}, {Name: "peer, small", Rate: 2}, {Name: "peerless", Rate: 9},
	}}
	assert.Equal(t, "peer, tuned", rec.fastest("peer").Name)
	assert.Nil(t, rec.fastest("absent"))
}

// uniform gives all of a contest's entrants the same figures.
func uniform(c *contest, rss int64) *record {
	rec := &record{Cores: 2}
	for _, e := range c.entrants {
		rec.Figures = append(rec.Figures, figure{Name: e.name, P50: 1, Load: 1, Rate: 1, PeakRSS: rss, Threads: 21, Perplexity: 1, Float32Perplexity: 1, facts: facts{WeightBytes: 1}})
	}
	return rec
}

func readFile(t *testing.T, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

func TestThePageShowsTheKeptFigures(t *testing.T) {
	kept, err := readRecords(filepath.Join("..", recordsPath))
	require.NoError(t, err)
	page := readFile(t, "..", pagePath)
	filled, err := fillPage(page, kept)
	require.NoError(t, err)
	assert.Equal(t, filled, page, "run: go run -C bench . -report -write")
}

func TestPublishKeepsWhatWasNotRun(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(root, "docs"), 0o700))
	require.NoError(t, os.Mkdir(filepath.Join(root, "bench"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(root, pagePath), []byte(readFile(t, "..", pagePath)), 0o600))

	all := records{"gone/model": {}}
	for _, c := range contestsOf(allSections(2)) {
		all[c.key] = uniform(c, 111e6)
	}
	require.NoError(t, publish(root, all))
	before := readFile(t, root, pagePath)
	assert.NotContains(t, strings.ToLower(before), "not measured", "a target names an entrant that its contest lacks")
	assert.Contains(t, before, "| ≤ 20 | **missed** |", "the limit on threads is for the cores of the record")
	assert.NotContains(t, before, "| met |")
	assert.Contains(t, before, "\n## Method\n")
	assert.NotContains(t, readFile(t, root, recordsPath), "gone/model")

	c := jobsSection().contests[0]
	require.NoError(t, publish(root, records{c.key: uniform(c, 222e6)}))
	after := readFile(t, root, pagePath)
	assert.Equal(t, len(c.entrants), strings.Count(after, "222 MB"))
	assert.Equal(t, before, strings.ReplaceAll(after, "222 MB", "111 MB"))

	_, err := fillPage(strings.Replace(after, "<!-- /bench -->", "", 1), all)
	assert.ErrorContains(t, err, "needs the lines")
}

func TestASectionShowsAnyOneOfItsContests(t *testing.T) {
	for _, s := range allSections(2) {
		assert.Empty(t, s.show(nil, table.markdown), s.name)
		for _, c := range s.contests {
			assert.NotEmpty(t, s.show(records{c.key: uniform(c, 1)}, table.markdown), c.key)
		}
	}
}

func TestFlagsChooseContestsAndEntrants(t *testing.T) {
	plan := schedule{rounds: 1, turn: 1}
	chosen, err := (&options{sections: "suite,jobs", models: "minilm", only: "fp32.*one", schedule: plan}).choose(allSections(2))
	require.NoError(t, err)
	contests := contestsOf(chosen)
	require.Len(t, contests, 1)
	assert.Equal(t, "suite/minilm", contests[0].key)
	assert.Len(t, contests[0].entrants, 1)

	chosen, err = (&options{sections: "start/135m,generation/1.7b", schedule: plan}).choose(allSections(2))
	require.NoError(t, err)
	var keys []string
	for _, c := range contestsOf(chosen) {
		keys = append(keys, c.key)
	}
	assert.Equal(t, []string{"generation/1.7b/one", "generation/1.7b/late", "generation/1.7b/prompt", "start/135m"}, keys)

	for want, o := range map[string]options{
		`-sections has no "start/1"`:     {sections: "start/1"},
		`-models has no "gpt"`:           {models: "gpt"},
		"nothing to run":                 {sections: "suite", models: "mlp"},
		"-only cannot go with -write":    {only: "fp32", write: true},
		"-against cannot go with -write": {against: "..", write: true},
	} {
		o.schedule = plan
		_, err := o.choose(allSections(2))
		assert.ErrorContains(t, err, want)
	}
}
