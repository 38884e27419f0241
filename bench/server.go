package main

import (
	"fmt"
	"slices"

	"github.com/ndtorch/ndtorch/internal/tools/loadgen"
	"github.com/ndtorch/ndtorch/model"
)

const inLibrary, overLoopback, llamaServer = "ndtorch, as a library", "ndtorch, over loopback", "llama.cpp's server"

const manyCallers, fewCallers = 64, 8

var keepsUp = []target{{what: "over loopback against the library", measure: rate, of: overLoopback, against: []string{inLibrary}, atLeast: 0.95}}

// serverSection sets package serve against the libraries under it, and against llama.cpp's server.
func serverSection(cores int) section {
	crowded := streaming(smallLM, manyCallers)
	crowded.entrants, crowded.targets = slices.Insert(crowded.entrants, 0, crowded.entrants[0]), keepsUp
	crowded.entrants[0].name, crowded.entrants[0].job.Kind = inLibrary, "stream"

	contests := []*contest{
		servedVectors("float32", model.AsExported), servedVectors("int8", model.Int8), crowded,
		againstLlamaServer(streaming(smallLM, fewCallers), cores), againstLlamaServer(streaming(largeLM, fewCallers), cores),
	}
	return section{name: "server", contests: contests, tables: tableForEach(contests, func(c *contest, rec *record) table {
		figures := []*figure{rec.figure(inLibrary), rec.figure(overLoopback), rec.fastest(llamaServer)}
		if c.net == paragraphs {
			return tableOf(figures, []string{c.title, "Texts/s"}, throughput)
		}
		return tableOf(figures, []string{c.title, "Tokens/s", "First token, p50", "p99"}, throughput,
			func(f *figure) string { return loadgen.Time(f.FirstTokenP50) }, func(f *figure) string { return loadgen.Time(f.FirstTokenP99) })
	})}
}

func servedVectors(name string, precision model.Precision) *contest {
	j := job{Callers: manyCallers, Precision: precision}
	c := embedding("", embedder(inLibrary, j), embedder(overLoopback, j))
	c.key, c.title, c.targets = "server/embed/"+name, fmt.Sprintf("MiniLM-L6 in %s, %d callers of one paragraph each", name, manyCallers), keepsUp
	c.entrants[1].job.Kind = "embed-served"
	return c
}

// streaming has our server alone, in int8.
func streaming(lm languageModel, callers int) *contest {
	l := load{Callers: callers, Prompt: 32, Answer: 64}
	j := job{Kind: "stream-served", File: checkpointFolder, Precision: model.Int8, Load: l, Repeat: l.Callers * l.Answer}
	return &contest{
		key: fmt.Sprintf("server/%s-%d", lm.size, callers), title: fmt.Sprintf("%s, %d streaming callers", lm.title, callers),
		net: lm.network, rows: 1, pace: slow, entrants: []entrant{{name: overLoopback, job: j, noResult: true}},
	}
}

func againstLlamaServer(c *contest, cores int) *contest {
	plain := c.entrants[0]
	plain.name, plain.team, plain.host, plain.job.Threads.IntraOp = llamaServer, llamaServer, inLlamaServer, cores
	flash := plain
	flash.name, flash.job.FlashAttention = plain.name+", flash attention", true
	c.entrants = append(c.entrants, flash, plain)
	c.targets = []target{{what: "against llama.cpp's server", measure: rate, of: overLoopback, against: []string{flash.name, plain.name}, atLeast: 2}}
	return c
}
