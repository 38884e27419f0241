package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/tools/loadgen"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/threads"
)

// A languageModel is one of peers/generation.py.
type languageModel struct {
	*network
	size       string // its part of a contest's key
	cacheBytes int64  // holds two of its long prompts
}

func smolLM(name, size string, cacheBytes int64) languageModel {
	net := &network{name: name, title: "SmolLM2-" + size, script: "generation.py", inputsFile: "tokens.txt"}
	return languageModel{net, strings.ToLower(size), cacheBytes}
}

var (
	smallLM  = smolLM("smollm2", "135M", 96<<20)
	mediumLM = smolLM("smollm2-360m", "360M", 96<<20)
	largeLM  = smolLM("smollm2-1.7b", "1.7B", 256<<20)
)

// A load is one call's work: so many callers each give a new prompt, and take an answer.
type load struct {
	Callers, Prompt, Answer int
	// Past is how many tokens come before each prompt. They are in the cache.
	Past int
	// Before that, the worker scores the first tokens of the prose, in windows. Those scores are its result.
	Windows, Window int
}

// The names of the entrants.
const (
	oursInt4 = "ndtorch int4"
	// The checkpoint stores bf16, and we keep it so, where the peers in float32 read twice the bytes.
	oursWidened           = "ndtorch float32, bf16 weights"
	transformers, reading = "transformers float32", "Reading memory"
)

// A class is one of our precisions, with llama.cpp's types of weights of about its size.
type class struct {
	ours      string
	precision model.Precision
	weights   []string
}

var (
	fourBits  = class{oursInt4, model.Int4, []string{"Q4_0", "Q4_K_M"}}
	eightBits = class{oursInt8, model.Int8, []string{"Q8_0"}}
	allBits   = class{oursWidened, model.AsExported, []string{"F32"}}
)

// peer is llama.cpp with one of the class's types of weights.
func (k class) peer(weights string, j job, cores int) entrant {
	j.File, j.Precision, j.Threads.IntraOp = weights, k.precision, cores
	return entrant{name: llamaCPP(weights), host: inLlamaCPP, job: j}
}

func llamaCPP(weights string) string { return "llama.cpp " + weights }

// readBytes is more than a CPU's caches hold.
const readBytes = 144_000_000

// A series is one model's contests under each load. Without eight callers, that contest is nil.
type series struct {
	languageModel
	classes                []class
	one, late, long, eight *contest
}

func generationSection(cores int) section {
	const past = 2048
	small := series{languageModel: smallLM, classes: []class{fourBits, eightBits, allBits}}
	small.decode(load{Callers: 1, Prompt: 8, Answer: 64}, past, cores)
	small.prompt(1024, target{atLeast: 1}, cores)
	small.eight = small.contest("eight", "eight callers at once", load{Callers: 8, Prompt: 8, Answer: 32}, target{atLeast: 1}, cores)
	chat := secondTurn()

	large := series{languageModel: largeLM, classes: []class{fourBits, eightBits}}
	large.decode(load{Callers: 1, Prompt: 1, Answer: 16}, past, cores)
	large.prompt(512, target{atLeast: 2.7, aim: 3.5}, cores)

	contests := slices.Concat(large.contests(), small.contests(), []*contest{chat})
	return section{name: "generation", contests: contests, tables: func(all records) []table {
		return slices.Concat(large.tables(all), small.tables(all), tableForEach([]*contest{chat}, chatTable)(all))
	}}
}

func (s *series) contests() []*contest {
	return slices.DeleteFunc([]*contest{s.one, s.late, s.long, s.eight}, func(c *contest) bool { return c == nil })
}

// decode adds the contests of one caller, with no past and with one.
func (s *series) decode(l load, past, cores int) {
	s.one = s.contest("one", "decoding for one caller", l, target{atLeast: 1}, cores)
	j := job{Kind: "read", Repeat: readBytes, Threads: threads.Config{IntraOp: cores}}
	s.one.entrants = append(s.one.entrants, entrant{name: reading, host: inCPP, job: j, noResult: true})
	for _, k := range []class{eightBits, fourBits} {
		s.one.targets = append(s.one.targets, target{
			what: string(k.precision) + "'s reading of weights against the memory's speed", measure: bytesRead, of: k.ours, against: []string{reading}, atLeast: 0.8,
		})
	}
	l.Past = past
	s.late = s.contest("late", fmt.Sprintf("decoding after %s tokens", loadgen.Number(float64(past))), l, target{atLeast: 1}, cores)
}

// prompt adds the contest of a long prompt.
func (s *series) prompt(tokens int, lead target, cores int) {
	s.long = s.contest("prompt", fmt.Sprintf("a prompt of %s tokens", loadgen.Number(float64(tokens))), load{Callers: 1, Prompt: tokens, Answer: 1}, lead, cores)
	for _, k := range []class{eightBits, fourBits} {
		s.long.targets = append(s.long.targets, target{
			what: string(k.precision) + "'s peak RSS over its weights, cache and runtime", measure: overhead, of: k.ours, atMost: 1.3,
		})
	}
}

// contest counts the answers' tokens, or the prompt's if the answer is one token. Our int8 and int4 must have that lead over llama.cpp.
func (s *series) contest(key, title string, l load, lead target, cores int) *contest {
	c := &contest{key: "generation/" + s.size + "/" + key, title: s.title + ", " + title, net: s.network, rows: 1, pace: slow}
	l.Windows, l.Window = 1, 64
	j := job{Kind: "generate", File: checkpointFolder, Load: l, Repeat: l.Callers * l.Answer, CacheBytes: s.cacheBytes}
	if l.Answer == 1 {
		j.Repeat = l.Prompt
	}
	if l.Past > 0 {
		j.Kind, j.CacheBytes = "continue", 2*s.cacheBytes
	}
	for _, k := range s.classes {
		peers := c.enterClass(k, j, cores)
		if k.precision != model.AsExported {
			lead.what = fmt.Sprintf("%s against llama.cpp's %s", k.precision, strings.Join(k.weights, " and "))
			lead.measure, lead.of, lead.against = rate, k.ours, peers
			c.targets = append(c.targets, lead)
		} else if l.Past == 0 {
			python := entrant{name: transformers, host: inPython, job: j}
			python.job.Threads.IntraOp = cores
			c.entrants = append(c.entrants, python)
		}
	}
	return c
}

// enterClass enters ndtorch, and each of llama.cpp's files with flash attention and without. It returns the peers' names.
func (c *contest) enterClass(k class, j job, cores int) (peers []string) {
	j.Precision = k.precision
	c.entrants = append(c.entrants, entrant{name: k.ours, job: j})
	for _, weights := range k.weights {
		plain := k.peer(weights, j, cores)
		plain.team = llamaCPP(string(k.precision))
		flash := plain
		flash.name, flash.job.FlashAttention = plain.name+", flash attention", true
		c.entrants, peers = append(c.entrants, flash, plain), append(peers, flash.name, plain.name)
	}
	return peers
}

func secondTurn() *contest {
	const second, first = "After the first turn", "With the first turn not in the cache"
	chatter := func(name, kind string) entrant {
		return entrant{name: name, job: job{Kind: kind, File: checkpointFolder, Precision: model.Int8, CacheBytes: smallLM.cacheBytes}, noResult: true}
	}
	return &contest{
		key: "generation/" + smallLM.size + "/chat", title: smallLM.title + " in int8, the second turn of a chat", net: smallLM.network, rows: 1,
		entrants: []entrant{chatter(second, "chat"), chatter(first, "new-chat")},
		targets:  []target{{what: "time against that with nothing cached", measure: median, of: second, against: []string{first}, atMost: 0.15}},
	}
}

// bytesRead is in a second. Decoding reads each weight once for a token.
func bytesRead(f *figure) float64 { return f.Rate * float64(max(f.WeightBytes, 1)) }

func overhead(f *figure) float64 {
	return math.Ceil(100*float64(f.PeakRSS)/float64(f.WeightBytes+f.CacheBytes+f.RuntimeBytes)) / 100
}

// tables has one, if any load was measured. It has a row for each runtime, at its faster setting under each load.
func (s *series) tables(all records) []table {
	if len(section{contests: s.contests()}.measured(all)) == 0 {
		return nil
	}
	loads := []string{"One caller", "After 2,048 tokens", "Long prompt", "Eight callers"}[:len(s.contests())]
	t := table{slices.Concat([]string{s.title}, loads, []string{"Share of the memory's speed", "Peak RSS"})}
	one := all[s.one.key]
	for _, name := range s.runtimes() {
		row := []string{name}
		for _, c := range s.contests() {
			row = append(row, all[c.key].fastest(name).cell(throughput))
		}
		share := one.fastest(name).cell(func(f *figure) string {
			if f.WeightBytes == 0 { // It does not say.
				return absent
			}
			return percent(one.ratio(bytesRead, f.Name, reading))
		})
		t = append(t, append(row, share, all[s.long.key].fastest(name).cell(megabytes)))
	}
	return []table{t}
}

func (s *series) runtimes() (names []string) {
	for _, k := range s.classes {
		names = append(names, k.ours)
		for _, weights := range k.weights {
			names = append(names, llamaCPP(weights))
		}
		if k.precision == model.AsExported {
			names = append(names, transformers)
		}
	}
	return names
}

func chatTable(_ *contest, rec *record) table {
	return tableOf(rec.all(), []string{"A chat's second turn, " + smallLM.title + " in int8", "Time to its first token", "Prompt tokens computed"},
		medianTime, func(f *figure) string { return fmt.Sprintf("%d of %d", f.PromptTokens-f.CachedTokens, f.PromptTokens) })
}
