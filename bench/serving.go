package main

import (
	"fmt"
	"time"

	"github.com/ndtorch/ndtorch/threads"
)

// The files that peers/export.py and peers/suite/export.py write.
const (
	eagerFile    = "eager.pt"
	exportedFile = "exported.pt2"
	tracedFile   = "traced.pt"
	compiledFile = "compiled.pt2"
	onnxFile     = "model.onnx"
	fusedFile    = "fused.onnx"
)

// crowd is the number of callers in a busy service.
const crowd = 256

// network is a model of peers/export.py, or of the suite.
type network struct {
	name, title string
	inputs      []string
	// bf16 and int8 are the most deviation allowed in those precisions: about twice what is measured.
	bf16, int8 float64

	inSuite, attends, transformer bool
	// A network with a script of its own also has one file of inputs.
	script, inputsFile string
}

var (
	resnet   = &network{name: "resnet50", title: "ResNet-50", inputs: []string{"pixel_values"}, bf16: 0.12, int8: 0.3}
	minilm   = &network{name: "minilm", title: "MiniLM-L6, 32 tokens", inputs: textInputs, bf16: 0.01, int8: 0.1}
	mlp      = &network{name: "mlp", title: "MLP 64-128-64-8", inputs: []string{"input"}, bf16: 0.01, int8: 0.03}
	networks = []*network{resnet, minilm, mlp}
	batches  = []int{1, 16}
)

// allContests lists the contests for a machine with so many cores, in the page's order.
func allContests(cores int) (all []*contest) {
	for _, net := range suite {
		all = append(all, suiteContest(net, cores))
	}
	for _, net := range suite {
		all = append(all, slimContest(net))
	}
	for _, net := range networks {
		for _, batch := range batches {
			all = append(all, speed(net, batch, cores))
		}
	}
	return append(append(all, generation(cores)...),
		embedding(cores), jobs(), serving(cores),
		policy(minilm, cores), policy(mlp, cores),
		batching(minilm, 16), batching(mlp, 64),
		addition(), copying(),
	)
}

func ours(file string, config threads.Config) *worker {
	return &worker{job: job{Kind: "predict", File: file, Threads: config}}
}

func python(kind, file string, intraOp int) *worker {
	return &worker{host: inPython, job: job{Kind: kind, File: file, Threads: threads.Config{IntraOp: intraOp}}}
}

// serving is a traced model with no configuration, alone and in a crowd.
func serving(cores int) *contest {
	const (
		one, perCore, many = "ndtorch, one caller", "ndtorch, a caller for each core", "ndtorch, 256 callers"
		script, optimized  = "Python, one caller", "Python with optimize_for_inference, one caller"
		manyAgainstFew     = "256 callers against one for each core"
	)
	return &contest{
		section: "serving", key: "serving/minilm", title: "Traced " + minilm.title, net: minilm, batch: 1, table: loadTable,
		entrants: []entrant{
			{one, ours(tracedFile, threads.Config{}), 1},
			{script, python("script", tracedFile, cores), 1},
			{optimized, python("script-optimized", tracedFile, cores), 1},
			{perCore, ours(tracedFile, threads.Config{}), cores},
			{many, ours(tracedFile, threads.Config{}), crowd},
		},
		targets: []target{
			{what: "throughput, " + manyAgainstFew, measure: rate, of: many, against: []string{perCore}, atLeast: 0.9},
			{what: "peak RSS, " + manyAgainstFew, measure: peakRSS, of: many, against: []string{perCore}, atMost: 1.25},
			{what: "OS threads with 256 callers", measure: osThreads, of: many, atMost: float64(2*cores + 16)},
			{what: "one caller's time against Python's, same file and threads", measure: median, of: one, against: []string{script, optimized}, atMost: 1.03},
		},
	}
}

// policy sets the default thread counts against the preset that suits each load.
func policy(net *network, cores int) *contest {
	const (
		alone, latency    = "default, one caller", "threads.Latency(), one caller"
		crowded, parallel = "default, 256 callers", "threads.Throughput(), 256 callers"
	)
	unconfigured := ours(exportedFile, threads.Config{})
	return &contest{
		section: "policy", key: "policy/" + net.name, title: net.title, net: net, batch: 1, table: loadTable,
		entrants: []entrant{
			{alone, unconfigured, 1},
			{latency, ours(exportedFile, threads.Config{Workers: 1, IntraOp: cores}), 1},
			{crowded, unconfigured, crowd},
			{parallel, ours(exportedFile, threads.Config{Workers: cores, IntraOp: 1}), crowd},
		},
		targets: []target{
			{what: "default against `threads.Latency()`, one caller", measure: rate, of: alone, against: []string{latency}, atLeast: 0.9},
			{what: "default against `threads.Throughput()`, 256 callers", measure: rate, of: crowded, against: []string{parallel}, atLeast: 0.9},
		},
	}
}

func batching(net *network, rows int) *contest {
	const without = "no batching, 256 callers"
	batched := ours(exportedFile, threads.Config{})
	batched.job.BatchRows, batched.job.BatchWait = rows, time.Millisecond
	with := fmt.Sprintf("WithBatching(%d, %v), 256 callers", rows, batched.job.BatchWait)
	return &contest{
		section: "batching", key: "batching/" + net.name, title: net.title, net: net, batch: 1, table: loadTable,
		entrants: []entrant{{without, ours(exportedFile, threads.Config{}), crowd}, {with, batched, crowd}},
		targets:  []target{{what: "batching against none, 256 callers", measure: rate, of: with, against: []string{without}, atLeast: 1}},
	}
}

func addition() *contest {
	const inNdtorch, byPython, plain = "ndtorch, `a.Add(b)` and `Close`", "Python, `a + b`", "C++, `at::add(a, b)`"
	adder := func(h host, config threads.Config) *worker {
		return &worker{h, job{Kind: "add", Repeat: 200, Threads: config}, ramp[float64](1, addFloats)}
	}
	single := threads.Config{Workers: 1, IntraOp: 1}
	return &contest{
		section: "arrays", key: "arrays/add", title: "Adding two arrays of 16 floats", batch: 1, table: operationTable,
		entrants: []entrant{
			{inNdtorch, adder(inGo, threads.Config{}), 1},
			{byPython, adder(inPython, single), 1},
			{plain, adder(inCPP, single), 1},
		},
		targets: []target{
			{what: "speed against Python", measure: quickness, of: inNdtorch, against: []string{byPython}, atLeast: 0.85},
			{what: "Go allocations", measure: allocations, of: inNdtorch, atMost: 1},
		},
	}
}

func copying() *contest {
	const from, to, plain = "`FromSlice` and `Close`", "`ToSlice`", "`make` and `copy`"
	copier := func(kind string) *worker {
		return &worker{job: job{Kind: kind}, want: ramp[float64](copyFloats-addFloats, addFloats)}
	}
	return &contest{
		section: "arrays", key: "arrays/copy", title: "Copying 4 MB", batch: 1, table: operationTable,
		entrants: []entrant{{from, copier("from-slice"), 1}, {to, copier("to-slice"), 1}, {plain, copier("copy"), 1}},
		targets: []target{
			{what: "time of `FromSlice` against `make` and `copy`", measure: median, of: from, against: []string{plain}, atMost: 1.5},
			{what: "time of `ToSlice` against `make` and `copy`", measure: median, of: to, against: []string{plain}, atMost: 1.5},
		},
	}
}
