package main

import (
	"fmt"
	"time"

	"github.com/ndtorch/ndtorch/threads"
)

// crowd is the number of callers in a busy service.
const crowd = 256

var (
	minilm = &network{name: "minilm", title: "MiniLM-L6, 32 tokens", script: "serving.py", inputs: textInputs}
	mlp    = &network{name: "mlp", title: "MLP 64-128-64-8", script: "serving.py", inputs: []string{"input"}}
)

func servingSection(cores int) section {
	contests := []*contest{serving(minilm, 16, cores), serving(mlp, 64, cores)}
	return section{name: "serving", contests: contests, tables: tableForEach(contests, func(c *contest, rec *record) table {
		header := []string{c.title, "Calls/s", "Median", "OS threads", "Peak RSS"}
		return tableOf(rec.all(), header, throughput, medianTime, threadCount, megabytes)
	})}
}

// serving sets the default settings against the others that a service might choose, for calls of one row.
func serving(net *network, batchRows, cores int) *contest {
	const (
		alone, latency, traced = "One caller", "One caller, `threads.Latency()`", "One caller, TorchScript"
		perCore, crowded       = "A caller for each core", "256 callers"
		parallel               = "256 callers, `threads.Throughput()`"
	)
	batched := fmt.Sprintf("256 callers, batches of %d", batchRows)
	return &contest{
		key: "serving/" + net.name, title: net.title, net: net, rows: 1,
		entrants: []entrant{
			{name: traced, job: job{Kind: "predict", File: tracedFile}},
			{name: alone, job: predicting(threads.Config{})},
			{name: latency, job: predicting(threads.Config{Workers: 1, IntraOp: cores})},
			{name: perCore, job: predicting(threads.Config{}), callers: cores},
			{name: parallel, job: predicting(threads.Config{Workers: cores, IntraOp: 1}), callers: crowd},
			{name: crowded, job: predicting(threads.Config{}), callers: crowd},
			{name: batched, job: job{Kind: "predict", File: exportedFile, BatchRows: batchRows, BatchWait: time.Millisecond}, callers: crowd},
		},
		targets: []target{
			{what: "default against `threads.Latency()`, one caller", measure: rate, of: alone, against: []string{latency}, atLeast: 0.9},
			{what: "default against `threads.Throughput()`, 256 callers", measure: rate, of: crowded, against: []string{parallel}, atLeast: 0.9},
			{what: "batching against none, 256 callers", measure: rate, of: batched, against: []string{crowded}, atLeast: 1},
			{what: "throughput, 256 callers against one for each core", measure: rate, of: crowded, against: []string{perCore}, atLeast: 0.9},
			{what: "peak RSS, 256 callers against one for each core", measure: peakRSS, of: crowded, against: []string{perCore}, atMost: 1.25},
			{what: "OS threads with 256 callers", measure: osThreads, of: crowded, atMost: 16, morePerCore: 2},
		},
	}
}
