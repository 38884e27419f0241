package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/threads"
)

var smolLM = &network{name: "smollm2", title: "SmolLM2-135M", script: "generation.py", inputsFile: "tokens.txt"}

// A load is one call's work: so many callers each give a new prompt, and take an answer.
type load struct {
	Callers, Prompt, Answer int
	// Before that, the worker scores the first tokens of the prose, in windows. Those scores are its result.
	Windows, Window int
}

// The names of the entrants.
const (
	ourFloat32, ourInt8, ourInt4 = "ndtorch float32", "ndtorch int8", "ndtorch int4"
	transformers, reading        = "transformers float32", "Reading memory"
)

// llamaCPP names a type of weights with flash attention and without.
func llamaCPP(weights string) []string {
	return []string{"llama.cpp " + weights + ", flash attention", "llama.cpp " + weights}
}

// readBytes is about the size of the weights in int8.
const readBytes = 144_000_000

func generation(cores int) []*contest {
	one := generating("one", "decoding for one caller", load{1, 8, 64, 4, 512}, cores)
	j := job{Kind: "read", Repeat: readBytes, Threads: threads.Config{IntraOp: cores}}
	one.entrants = append(one.entrants, entrant{reading, &worker{inCPP, j, []float64{}}, 1})
	one.table = decodingTable
	for _, name := range []string{ourInt8, ourInt4} {
		precision, most := strings.TrimPrefix(name, "ndtorch "), map[string]float64{ourInt8: 1.02, ourInt4: 1.3}[name]
		one.targets = append(one.targets,
			target{what: precision + "'s reading of weights against the memory's speed", measure: bytesRead, of: name, against: []string{reading}, atLeast: 0.8},
			target{what: precision + "'s perplexity against float32's", measure: perplexity, of: name, against: []string{ourFloat32}, atMost: most})
	}
	long := generating("prompt", "a prompt of 1,024 tokens", load{1, 1024, 1, 1, 64}, cores)
	for _, name := range []string{ourInt8, ourInt4} {
		long.targets = append(long.targets, target{
			what: strings.TrimPrefix(name, "ndtorch ") + "'s peak RSS over its weights, cache and runtime", measure: overhead, of: name, atMost: 1.3,
		})
	}
	return []*contest{one, long, generating("eight", "eight callers at once", load{8, 8, 32, 1, 64}, cores), secondTurn()}
}

// generating counts the answers' tokens, or the prompt's if the answer is one token.
func generating(key, title string, l load, cores int) *contest {
	c := &contest{
		section: "generation", key: "generation/" + key, title: smolLM.title + ", " + title, net: smolLM, batch: 1,
		table: func(rec *record) table {
			return tableOf(rec, []string{"Runtime", "Tokens/s", "Peak RSS"}, throughput, megabytes)
		},
		targets: []target{
			{what: "int8 against llama.cpp's Q8_0", measure: rate, of: ourInt8, against: llamaCPP("Q8_0"), atLeast: 1},
			{what: "int4 against llama.cpp's Q4_0", measure: rate, of: ourInt4, against: llamaCPP("Q4_0"), atLeast: 1},
		},
	}
	enter := func(name string, h host, j job) {
		if j.Load, j.Repeat = l, l.Callers*l.Answer; l.Answer == 1 {
			j.Repeat = l.Prompt
		}
		if h != inGo {
			j.Threads.IntraOp = cores
		}
		c.entrants = append(c.entrants, entrant{name, &worker{host: h, job: j}, 1})
	}
	for _, kind := range []struct {
		name, weights string
		precision     model.Precision
	}{{ourInt4, "Q4_0", model.Int4}, {ourInt8, "Q8_0", model.Int8}, {ourFloat32, "F32", model.AsExported}} {
		enter(kind.name, inGo, job{Kind: "generate", File: "checkpoint", Precision: kind.precision})
		for i, name := range llamaCPP(kind.weights) {
			enter(name, inLlamaCPP, job{File: kind.weights + ".gguf", Precision: kind.precision, FlashAttention: i == 0})
		}
	}
	enter(transformers, inPython, job{Kind: "generate", File: "checkpoint"})
	return c
}

func secondTurn() *contest {
	const second, first = "After the first turn", "With the first turn not in the cache"
	chatter := func(kind string) *worker {
		return &worker{job: job{Kind: kind, File: "checkpoint", Precision: model.Int8}, want: []float64{}}
	}
	return &contest{
		section: "generation", key: "generation/chat", title: smolLM.title + " in int8, the second turn of a chat", net: smolLM, batch: 1,
		entrants: []entrant{{second, chatter("chat"), 1}, {first, chatter("new-chat"), 1}},
		table: func(rec *record) table {
			return tableOf(rec, []string{"Second turn", "Time to its first token: p50 / p99", "Tokens of the prompt computed"},
				percentiles, func(f *figure) string { return fmt.Sprintf("%d of %d", f.PromptTokens-f.CachedTokens, f.PromptTokens) })
		},
		targets: []target{{what: "time against that with nothing cached", measure: median, of: second, against: []string{first}, atMost: 0.15}},
	}
}

func perplexity(f *figure) float64 { return f.Perplexity }

// bytesRead is in a second. Decoding reads each weight once for a token.
func bytesRead(f *figure) float64 { return f.Rate * float64(max(f.WeightBytes, 1)) }

func overhead(f *figure) float64 {
	return math.Ceil(100*float64(f.PeakRSS)/float64(f.WeightBytes+f.CacheBytes+f.RuntimeBytes)) / 100
}

func decodingTable(rec *record) table {
	memory := rec.figure(reading)
	t := tableOf(rec, []string{"Runtime", "Tokens/s", "Share of the memory's speed", "Perplexity"}, throughput,
		func(f *figure) string {
			if f.WeightBytes == 0 {
				return absent
			}
			return memory.cell(func(*figure) string {
				return fmt.Sprintf("%.0f%% of %.0f GB/s", 100*bytesRead(f)/memory.Rate, memory.Rate/1e9)
			})
		},
		func(f *figure) string { return fmt.Sprintf("%.2f", f.Perplexity) })
	return slices.DeleteFunc(t, func(row []string) bool { return row[0] == reading })
}

// checkScores compares a language model's log-probabilities with those of transformers.
func (r *runner) checkScores(got, want []float64) error {
	l := r.worker.job.Load
	if len(got) != l.Windows*(l.Window-1) {
		return errors.Errorf("wrong result: %d values instead of %d", len(got), l.Windows*(l.Window-1))
	}
	var mean, meanError float64
	for i, score := range got {
		off := math.Abs(score - want[i])
		mean, meanError, r.MaxError = mean+score/float64(len(got)), meanError+off/float64(len(got)), max(r.MaxError, off)
	}
	r.Perplexity = math.Exp(-mean)
	precision := r.worker.job.Precision
	// llama.cpp keeps keys and values in 16 bits, whatever its weights are.
	exact := precision == model.AsExported && r.worker.host != inLlamaCPP
	allowed := map[model.Precision]float64{model.AsExported: 0.01, model.Int8: 0.2, model.Int4: 1.2}[precision]
	if !(meanError <= allowed) || exact && r.MaxError > 1e-3 {
		r.MaxError, r.Perplexity = 0, 0 // JSON has no NaN
		return errors.Errorf("wrong result: log-probabilities are off by %.2g on average, where %g is allowed, or by over 1e-3 in float32", meanError, allowed)
	}
	return nil
}
