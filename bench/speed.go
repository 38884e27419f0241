package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/tools/loadgen"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/threads"
)

// The runtimes of the speed contests.
const (
	oursFloat32  = "ndtorch fp32"
	oursBFloat16 = "ndtorch bf16"
	oursInt8     = "ndtorch int8"
	oursScript   = "ndtorch TorchScript"
	oursCompiled = "ndtorch AOTInductor"
	eager        = "Python eager"
	channelsLast = "Python eager channels-last"
	compiled     = "Python AOTInductor"
	onnxRuntime  = "ONNX Runtime"
)

// Each runtime enters three times, under its name and one of these.
const (
	oneThread = ", one thread"
	allCores  = ", all cores"
	underLoad = ", under load"
)

var runtimes = []struct {
	name string
	worker
}{
	{oursFloat32, worker{job: job{Kind: "predict", File: exportedFile}}},
	{oursBFloat16, worker{job: job{Kind: "predict", File: exportedFile, Precision: model.BFloat16}}},
	{oursInt8, worker{job: job{Kind: "predict", File: exportedFile, Precision: model.Int8}}},
	{oursScript, worker{job: job{Kind: "predict", File: tracedFile}}},
	{oursCompiled, worker{job: job{Kind: "predict", File: compiledFile}}},
	{eager, worker{host: inPython, job: job{Kind: "eager", File: eagerFile}}},
	{channelsLast, worker{host: inPython, job: job{Kind: "channels-last", File: eagerFile}}},
	{compiled, worker{host: inPython, job: job{Kind: "aoti", File: compiledFile}}},
	{onnxRuntime, worker{host: inPython, job: job{Kind: "onnx", File: onnxFile}}},
}

// speed sets every runtime against the others on one model.
func speed(net *network, batch, cores int) *contest {
	c := &contest{
		section: "speed", key: fmt.Sprintf("speed/%s/%d", net.name, batch), title: fmt.Sprintf("%s, batch %d", net.title, batch),
		net: net, batch: batch, table: speedTable,
	}
	var single, wide, loaded []entrant
	for _, r := range runtimes {
		if r.name == channelsLast && net != resnet { // It is a layout for images.
			continue
		}
		one, all := r.worker, r.worker
		one.job.Threads = threads.Config{Workers: 1, IntraOp: 1}
		// ndtorch has no configuration for all cores, and twice the callers that it can run at once.
		busy := entrant{r.name + underLoad, &all, 2 * cores}
		if r.host != inGo {
			all.job.Threads.IntraOp = cores
			busy.worker, busy.callers = &one, cores
		}
		single, wide = append(single, entrant{r.name + oneThread, &one, 1}), append(wide, entrant{r.name + allCores, &all, 1})
		loaded = append(loaded, busy)
	}
	c.entrants = slices.Concat(single, wide, loaded)
	if batch == 1 {
		c.targets = speedTargets(net)
	}
	return c
}

// eagerEntrants are the ways to run a model eagerly on one thread. The faster is the one to beat.
func eagerEntrants(net *network) []string {
	if net == resnet {
		return []string{eager + oneThread, channelsLast + oneThread}
	}
	return []string{eager + oneThread}
}

func speedTargets(net *network) []target {
	overEager := func(runtime string, floor float64) target {
		return target{
			what:    "speed of " + strings.TrimPrefix(runtime, "ndtorch ") + " against Python eager" + oneThread,
			measure: quickness, of: runtime + oneThread, against: eagerEntrants(net), atLeast: floor,
		}
	}
	floors := map[*network][]target{
		resnet: {overEager(oursFloat32, 1.35), overEager(oursBFloat16, 2.2)},
		minilm: {overEager(oursFloat32, 1.4), overEager(oursInt8, 2.5)},
		mlp:    {overEager(oursFloat32, 1.5)},
	}
	return floors[net]
}

func speedTable(rec *record) table {
	t := table{{"Runtime", "One thread: p50 / p99", "Rows/s", "All cores: p50 / p99", "Rows/s under load", "Load / first result", "Peak RSS: one / all", "Error"}}
	for _, r := range runtimes {
		one, all, busy := rec.figure(r.name+oneThread), rec.figure(r.name+allCores), rec.figure(r.name+underLoad)
		if one == nil && all == nil && busy == nil {
			continue
		}
		either := one
		if either == nil {
			either = all
		}
		t = append(t, []string{
			r.name,
			one.cell(percentiles), one.cell(throughput), all.cell(percentiles), busy.cell(throughput),
			either.cell(func(f *figure) string { return loadgen.Time(f.Load) + " / " + loadgen.Time(f.StartUp) }),
			one.cell(megabytes) + " / " + all.cell(megabytes),
			either.cell(accuracy),
		})
	}
	return t
}
