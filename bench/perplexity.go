package main

import (
	"fmt"
	"math"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/model"
)

// rivalWeights is the type of llama.cpp's weights whose accuracy and size our int4 is held to.
const rivalWeights = "Q4_K_M"

// perplexitySection measures what rounding costs a language model. Nothing in it is timed.
func perplexitySection(cores int) section {
	rival := []string{llamaCPP(rivalWeights)}
	level := []target{
		{what: "int4's perplexity against " + rivalWeights + "'s", measure: perplexity, of: oursInt4, against: rival, atMost: 1},
		{what: "int4's bytes against " + rivalWeights + "'s", measure: weightBytes, of: oursInt4, against: rival, atMost: 1.05},
	}
	contests := []*contest{
		scoring(smallLM, cores, target{what: "int4's perplexity over float32's", measure: overFloat32Perplexity, of: oursInt4, atMost: 1.3}),
		scoring(mediumLM, cores, level...),
		scoring(largeLM, cores, level...),
	}
	return section{name: "perplexity", contests: contests, tables: func(all records) []table {
		t := table{{"Model", "float32", "int8", "int4", rivalWeights, "int4's weights", rivalWeights + "'s weights"}}
		for _, c := range contests {
			if rec := all[c.key]; rec != nil {
				t = append(t, perplexityRow(c, rec))
			}
		}
		return []table{t}
	}}
}

func scoring(lm languageModel, cores int, targets ...target) *contest {
	j := job{Kind: "generate", File: checkpointFolder, Load: load{Windows: 4, Window: 512}, CacheBytes: lm.cacheBytes}
	c := &contest{key: "perplexity/" + lm.size, title: lm.title, net: lm.network, rows: 1, pace: untimed}
	c.entrants = []entrant{fourBits.peer(rivalWeights, j, cores)}
	c.entrants[0].job.FlashAttention = true
	for _, k := range []class{eightBits, fourBits} {
		j.Precision = k.precision
		c.entrants = append(c.entrants, entrant{name: k.ours, job: j})
	}
	c.targets = append([]target{{what: "int8's perplexity over float32's", measure: overFloat32Perplexity, of: oursInt8, atMost: 1.02}}, targets...)
	return c
}

func perplexity(f *figure) float64  { return f.Perplexity }
func weightBytes(f *figure) float64 { return float64(f.WeightBytes) }

func overFloat32Perplexity(f *figure) float64 {
	return math.Ceil(1000*f.Perplexity/f.Float32Perplexity) / 1000
}

func perplexityRow(c *contest, rec *record) []string {
	exact := func(f *figure) string { return fmt.Sprintf("%.2f", f.Float32Perplexity) }
	rounded := func(f *figure) string { return fmt.Sprintf("%.2f", f.Perplexity) }
	weights := func(f *figure) string { return size(f.WeightBytes) }
	int8, int4, rival := rec.figure(oursInt8), rec.figure(oursInt4), rec.figure(llamaCPP(rivalWeights))
	return []string{c.title, rival.cell(exact), int8.cell(rounded), int4.cell(rounded), rival.cell(rounded), int4.cell(weights), rival.cell(weights)}
}

// checkScores compares a language model's log-probabilities with those of transformers.
func (r *runner) checkScores(got, want []float64) error {
	l := r.job.Load
	if len(got) != l.Windows*(l.Window-1) {
		return errors.Errorf("wrong result: %d values instead of %d", len(got), l.Windows*(l.Window-1))
	}
	var meanError, maxError float64
	for i, score := range got {
		off := math.Abs(score - want[i])
		meanError, maxError = meanError+off/float64(len(got)), max(maxError, off)
	}
	precision := r.job.Precision
	// llama.cpp keeps keys and values in 16 bits, whatever its weights are.
	exact := precision == model.AsExported && r.host != inLlamaCPP
	allowed := map[model.Precision]float64{model.AsExported: 0.01, model.Int8: 0.2, model.Int4: 1.2}[precision]
	if !(meanError <= allowed) || exact && maxError > 1e-3 {
		return errors.Errorf("wrong result: log-probabilities are off by %.2g on average, where %g is allowed, or by over 1e-3 in float32", meanError, allowed)
	}
	r.MaxError, r.Perplexity, r.Float32Perplexity = maxError, perplexityOf(got), perplexityOf(want[:len(got)])
	return nil
}

func perplexityOf(scores []float64) float64 {
	sum := 0.0
	for _, score := range scores {
		sum += score
	}
	return math.Exp(-sum / float64(len(scores)))
}
