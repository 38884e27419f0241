package main

import (
	"fmt"
	"math"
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
	ourInt8, ourInt4 = "ndtorch int8", "ndtorch int4"
	// The checkpoint stores bf16, and we keep it so, where the peers in float32 read twice the bytes.
	ourFloat32            = "ndtorch float32, bf16 weights"
	transformers, reading = "transformers float32", "Reading memory"
)

// precisions pairs each of ours with llama.cpp's nearest type of weights.
var precisions = []struct {
	name, weights string
	precision     model.Precision
}{{ourInt4, "Q4_0", model.Int4}, {ourInt8, "Q8_0", model.Int8}, {ourFloat32, "F32", model.AsExported}}

// llamaCPP names a type of weights with flash attention and without.
func llamaCPP(weights string) []string {
	return []string{"llama.cpp " + weights + ", flash attention", "llama.cpp " + weights}
}

// readBytes is about the size of the weights in int8.
const readBytes = 144_000_000

func generationSection(cores int) section {
	one := generating("one", "decoding for one caller", load{1, 8, 64, 4, 512}, cores)
	j := job{Kind: "read", Repeat: readBytes, Threads: threads.Config{IntraOp: cores}}
	one.entrants = append(one.entrants, entrant{name: reading, host: inCPP, job: j, noResult: true})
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
	eight, chat := generating("eight", "eight callers at once", load{8, 8, 32, 1, 64}, cores), secondTurn()
	return section{name: "generation", contests: []*contest{one, long, eight, chat}, tables: func(all records) []table {
		return []table{generationTable(all[one.key], all[long.key], all[eight.key]), chatTable(all[chat.key])}
	}}
}

// generating counts the answers' tokens, or the prompt's if the answer is one token.
func generating(key, title string, l load, cores int) *contest {
	c := &contest{
		key: "generation/" + key, title: smolLM.title + ", " + title, net: smolLM, rows: 1,
		targets: []target{
			{what: "int8 against llama.cpp's Q8_0", measure: rate, of: ourInt8, against: llamaCPP("Q8_0"), atLeast: 1},
			{what: "int4 against llama.cpp's Q4_0", measure: rate, of: ourInt4, against: llamaCPP("Q4_0"), atLeast: 1},
		},
	}
	enter := func(name string, h host, j job) {
		j.Load, j.Repeat = l, l.Callers*l.Answer
		if l.Answer == 1 {
			j.Repeat = l.Prompt
		}
		if h != inGo {
			j.Threads.IntraOp = cores
		}
		c.entrants = append(c.entrants, entrant{name: name, host: h, job: j})
	}
	for _, kind := range precisions {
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
	chatter := func(name, kind string) entrant {
		return entrant{name: name, job: job{Kind: kind, File: "checkpoint", Precision: model.Int8}, noResult: true}
	}
	return &contest{
		key: "generation/chat", title: smolLM.title + " in int8, the second turn of a chat", net: smolLM, rows: 1,
		entrants: []entrant{chatter(second, "chat"), chatter(first, "new-chat")},
		targets:  []target{{what: "time against that with nothing cached", measure: median, of: second, against: []string{first}, atMost: 0.15}},
	}
}

func perplexity(f *figure) float64 { return f.Perplexity }

// bytesRead is in a second. Decoding reads each weight once for a token.
func bytesRead(f *figure) float64 { return f.Rate * float64(max(f.WeightBytes, 1)) }

func overhead(f *figure) float64 {
	return math.Ceil(100*float64(f.PeakRSS)/float64(f.WeightBytes+f.CacheBytes+f.RuntimeBytes)) / 100
}

// generationTable has a row for each runtime, at its faster setting under each load.
func generationTable(one, long, eight *record) table {
	var runtimes []string
	for _, kind := range precisions {
		runtimes = append(runtimes, kind.name, "llama.cpp "+kind.weights)
	}
	t := table{{"Runtime", "One caller", "Long prompt", "Eight callers", "Share of the memory's speed", "Peak RSS", "Perplexity"}}
	for _, name := range append(runtimes, transformers) {
		decoding, prompt := one.fastest(name), long.fastest(name)
		share := decoding.cell(func(f *figure) string {
			if f.WeightBytes == 0 { // A peer does not say.
				return absent
			}
			return percent(one.ratio(bytesRead, f.Name, reading))
		})
		t = append(t, []string{
			name, decoding.cell(throughput), prompt.cell(throughput), eight.fastest(name).cell(throughput), share, prompt.cell(megabytes),
			decoding.cell(func(f *figure) string { return fmt.Sprintf("%.2f", f.Perplexity) }),
		})
	}
	return t
}

func chatTable(rec *record) table {
	return tableOf(rec.all(), []string{"A chat's second turn, in int8", "Time to its first token", "Prompt tokens computed"},
		medianTime, func(f *figure) string { return fmt.Sprintf("%d of %d", f.PromptTokens-f.CachedTokens, f.PromptTokens) })
}

// checkScores compares a language model's log-probabilities with those of transformers.
func (r *runner) checkScores(got, want []float64) error {
	l := r.job.Load
	if len(got) != l.Windows*(l.Window-1) {
		return errors.Errorf("wrong result: %d values instead of %d", len(got), l.Windows*(l.Window-1))
	}
	var mean, meanError float64
	for i, score := range got {
		off := math.Abs(score - want[i])
		mean, meanError, r.MaxError = mean+score/float64(len(got)), meanError+off/float64(len(got)), max(r.MaxError, off)
	}
	r.Perplexity = math.Exp(-mean)
	precision := r.job.Precision
	// llama.cpp keeps keys and values in 16 bits, whatever its weights are.
	exact := precision == model.AsExported && r.host != inLlamaCPP
	allowed := map[model.Precision]float64{model.AsExported: 0.01, model.Int8: 0.2, model.Int4: 1.2}[precision]
	if !(meanError <= allowed) || exact && r.MaxError > 1e-3 {
		r.MaxError, r.Perplexity = 0, 0 // JSON has no NaN
		return errors.Errorf("wrong result: log-probabilities are off by %.2g on average, where %g is allowed, or by over 1e-3 in float32", meanError, allowed)
	}
	return nil
}
