package main

import (
	"context"
	"slices"
	"time"

	"github.com/ndtorch/ndtorch/internal/tools/loadgen"
)

// A contest is some entrants that take turns at the same work, so that a machine's
// noise falls on all alike. Figures are compared only within one.
type contest struct {
	key, title string // The key starts with the section's name.
	net        *network
	rows       int // in one call
	entrants   []entrant
	targets    []target
	want       []float64 // the result in eager PyTorch; set by supplies.prepare
}

// An entrant is a worker under some load.
type entrant struct {
	name     string
	host     host
	job      job
	callers  int       // 0: one
	noResult bool      // Its calls compute nothing that could be checked.
	checkout *checkout // whose worker it is; nil: this one's
	command  []string  // set by supplies.prepare
}

// host is the kind of process that a worker is.
type host int

const (
	inGo host = iota
	inPython
	inCPP
	inLlamaCPP
)

// schedule says how long a contest lasts: until it has had both its rounds and its time.
type schedule struct {
	rounds int
	each   time.Duration // the time for each entrant
	turn   time.Duration
}

// figure is what one entrant did.
type figure struct {
	Name     string
	Failure  string        `json:",omitempty"`
	Calls    int64         `json:",omitempty"`
	P50, P99 time.Duration `json:",omitempty"`
	Rate     float64       `json:",omitempty"` // rows in a second, in the median turn

	Load    time.Duration `json:",omitempty"`
	PeakRSS int64         `json:",omitempty"`
	Threads int64         `json:",omitempty"`

	MaxError float64 `json:",omitempty"` // the largest difference from the wanted result
	Cosine   float64 `json:",omitempty"` // with it, in the worst row; only in reduced precision

	Perplexity float64 `json:",omitempty"`
	facts

	rates []float64 // of each turn, in order
}

// runner is an entrant during its contest.
type runner struct {
	entrant
	figure
	process *process
	turns   []turn
}

// run holds the contest. An entrant that fails, or gives a wrong result, is recorded as such.
func (c *contest) run(ctx context.Context, plan schedule) (*record, error) {
	var runners []*runner
	for _, e := range c.entrants {
		p, err := startProcess(ctx, e.command)
		if p != nil {
			defer p.close()
		}
		r := &runner{entrant: e, figure: figure{Name: e.name}, process: p}
		if err == nil {
			err = r.check(c, decode(p.Output), c.want)
		}
		r.fail(err)
		runners = append(runners, r)
	}
	takeTurns(ctx, runners, plan)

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

func takeTurns(ctx context.Context, runners []*runner, plan schedule) {
	order := slices.Clone(runners)
	round := func(counted bool) {
		for _, r := range order {
			t, err := turn{}, error(nil)
			if r.Failure == "" {
				t, err = r.process.takeTurn(max(r.callers, 1), plan.turn)
			}
			r.fail(err)
			if counted {
				r.turns = append(r.turns, t)
			}
		}
		order = slices.DeleteFunc(order, func(r *runner) bool { return r.Failure != "" })
		slices.Reverse(order) // so that a drift in the machine's speed favours nobody
	}
	round(false)
	start := time.Now()
	for n := 0; ctx.Err() == nil && (n < plan.rounds || time.Since(start) < plan.each*time.Duration(len(order))); n++ {
		round(true)
	}
}

func (r *runner) fail(err error) {
	if err != nil {
		r.Failure = err.Error()
	}
}

func (r *runner) summarize(rows int) {
	repeat := max(r.job.Repeat, 1)
	var latencies []time.Duration
	for _, t := range r.turns {
		r.Calls, r.facts = r.Calls+t.Calls, t.Facts
		latencies, r.rates = append(latencies, t.Latencies...), append(r.rates, t.Rate)
	}
	r.P50 = loadgen.Percentile(latencies, 50) / time.Duration(repeat)
	r.P99 = loadgen.Percentile(latencies, 99) / time.Duration(repeat)
	r.Rate = loadgen.Percentile(slices.Clone(r.rates), 50) * float64(rows*repeat)
	r.Load, r.PeakRSS, r.Threads = r.process.Load, r.process.peakRSS, r.process.threads
}
