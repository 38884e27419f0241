package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ndtorch/ndtorch/internal/tools/loadgen"
	"github.com/ndtorch/ndtorch/model"
)

// A contest is some entrants that take turns at the same work, so that a machine's
// noise falls on all alike. Figures are compared only within one.
type contest struct {
	key, title string // The key starts with the section's name.
	net        *network
	rows       int // in one call
	entrants   []entrant
	targets    []target
	pace       pace
	want       []float64 // the result in eager PyTorch; set by supplies.prepare
}

// pace says which turns a contest has.
type pace int

const (
	quick   pace = iota // a round to warm up, and then the counted ones
	slow                // only the counted ones: the checked call is warm-up enough
	untimed             // none: the checked call gives all the figures
)

// An entrant is a worker under some load.
type entrant struct {
	name     string
	host     host
	job      job
	form     *form     // the quantised file that it runs; nil: the job's file, as exported
	team     string    // is shared by the settings of a peer, of which only the fastest counts
	reserve  bool      // It enters only if none of its team before it gave a right result.
	restarts bool      // Each turn times a new process, up to its first result.
	callers  int       // 0: one
	noResult bool      // Its calls compute nothing that could be checked.
	checkout *checkout // whose worker it is; nil: this one's
	command  []string  // set by supplies.prepare
}

// reduced reports whether its result may be off by more than float32's rounding.
func (e entrant) reduced() bool { return e.job.Precision != model.AsExported || e.form != nil }

func (e entrant) needsBFloat16() bool {
	return e.job.Precision == model.BFloat16 || e.job.Arithmetic == openVINOBFloat16
}

// host is the kind of process that a worker is.
type host int

const (
	inGo host = iota
	inPython
	inCPP
	inLlamaCPP
	inLlamaServer // a Go worker that is its client
)

// figure is what one entrant did.
type figure struct {
	Name    string
	Failure string `json:",omitempty"`
	// Inaccurate is a failure that is no fault: a peer's reduced precision lost too much, and does not count.
	Inaccurate bool `json:",omitempty"`

	Calls    int64         `json:",omitempty"`
	P50, P99 time.Duration `json:",omitempty"`
	Rate     float64       `json:",omitempty"` // rows in a second, in the median turn

	Load    time.Duration `json:",omitempty"`
	PeakRSS int64         `json:",omitempty"`
	Threads int64         `json:",omitempty"`

	MaxError float64 `json:",omitempty"` // the largest difference from the wanted result
	Cosine   float64 `json:",omitempty"` // with it, in the worst row; only in reduced precision
	Same     float64 `json:",omitempty"` // the share of texts that are the wanted ones

	Perplexity, Float32Perplexity float64 `json:",omitempty"`
	WordErrors                    float64 `json:",omitempty"` // for each word that was said
	facts

	rates []float64 // of each turn, in order
}

// runner is an entrant during its contest.
type runner struct {
	entrant
	figure
	process *process
	turns   []turn
	spent   time.Duration // in those turns
}

// run holds the contest. An entrant that fails, or gives a wrong result, is recorded as such.
func (c *contest) run(ctx context.Context, plan schedule) (*record, error) {
	var runners []*runner
	for _, e := range c.entrants {
		if e.reserve && slices.ContainsFunc(runners, func(r *runner) bool { return r.team == e.team && r.Failure == "" }) {
			continue
		}
		p, err := startProcess(ctx, e.command)
		if p != nil {
			defer p.close()
		}
		r := &runner{entrant: e, figure: figure{Name: e.name}, process: p}
		if err == nil {
			err = r.check(c, decode(p.Output), c.want)
			r.Inaccurate = err != nil && e.host != inGo && e.reduced()
		}
		r.fail(err)
		runners = append(runners, r)
	}
	if c.pace != untimed {
		takeTurns(ctx, runners, plan, c.pace)
	}

	rec := newRecord()
	for _, r := range runners {
		if r.Failure == "" {
			r.summarize(c.rows)
			rec.addVersion(r.process.Version)
		}
		rec.Figures = append(rec.Figures, r.figure)
	}
	return rec, ctx.Err()
}

func (r *runner) fail(err error) {
	if err != nil {
		r.Failure = err.Error()
	}
}

func (r *runner) summarize(rows int) {
	repeat := max(r.job.Repeat, 1)
	var latencies []time.Duration
	r.facts = r.process.Facts
	for _, t := range r.turns {
		r.Calls, r.facts = r.Calls+t.Calls, cmp.Or(t.Facts, r.facts)
		latencies, r.rates = append(latencies, t.Latencies...), append(r.rates, t.Rate)
	}
	r.P50 = loadgen.Percentile(latencies, 50) / time.Duration(repeat)
	r.P99 = loadgen.Percentile(latencies, 99) / time.Duration(repeat)
	r.Rate = r.medianRate() * float64(rows*repeat)
	r.Load, r.PeakRSS, r.Threads = r.process.Load, r.process.peakRSS, r.process.threads
}
