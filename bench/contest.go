package main

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/ndtorch/ndtorch/internal/tools/loadgen"
)

// A contest is some entrants that take turns at the same work, so that a machine's
// noise falls on all alike. Figures are compared only within one.
type contest struct {
	section, key, title string
	net                 *network // nil if no model is run
	batch               int
	entrants            []entrant
	targets             []target
	table               func(*record) table
}

// An entrant is a worker under some load. Two may share a worker.
type entrant struct {
	name    string
	worker  *worker
	callers int
}

// host is the kind of process that a worker is.
type host int

const (
	inGo host = iota
	inPython
	inCPP
	inLlamaCPP
)

type worker struct {
	host host
	job  job
	want []float64 // nil: the model's result in eager PyTorch
}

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

	Load, StartUp time.Duration `json:",omitempty"`
	PeakRSS       int64         `json:",omitempty"`
	Threads       int64         `json:",omitempty"`
	Allocations   float64       `json:",omitempty"`

	MaxError float64 `json:",omitempty"` // the largest difference from the wanted result
	Cosine   float64 `json:",omitempty"` // with it, in the worst row; only in reduced precision

	Perplexity float64 `json:",omitempty"`
	facts
}

// runner is an entrant during its contest.
type runner struct {
	entrant
	figure
	process *process
	turns   []turn
}

// run holds the contest. An entrant that fails, or gives a wrong result, is recorded as such.
func (c *contest) run(ctx context.Context, s *supplies, plan schedule) (*record, error) {
	want, err := s.want(ctx, c)
	if err != nil {
		return nil, err
	}
	processes, failures := map[*worker]*process{}, map[*worker]error{}
	var runners []*runner
	for _, e := range c.entrants {
		if _, started := failures[e.worker]; !started {
			args, err := s.command(ctx, c, e.worker)
			if err != nil {
				return nil, err
			}
			if processes[e.worker], failures[e.worker] = startProcess(ctx, args); processes[e.worker] != nil {
				defer processes[e.worker].close()
			}
		}
		r := &runner{entrant: e, figure: figure{Name: e.name}, process: processes[e.worker]}
		if r.fail(failures[e.worker]); r.Failure == "" {
			r.fail(r.check(c, decode(r.process.Output), want))
		}
		runners = append(runners, r)
	}
	takeTurns(ctx, runners, plan)

	rec := newRecord()
	for _, r := range runners {
		if r.Failure == "" {
			r.summarize(c.batch)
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
				t, err = r.process.takeTurn(r.callers, plan.turn)
			}
			if r.fail(err); counted {
				r.turns = append(r.turns, t)
			}
		}
		order = slices.DeleteFunc(order, func(r *runner) bool { return r.Failure != "" })
		slices.Reverse(order) // so that a drift in the machine's speed favours nobody
	}
	// Backwards, so that a peer forks for its turn under load before it warms up for its turn alone.
	slices.Reverse(order)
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
	repeat := max(r.worker.job.Repeat, 1)
	var latencies []time.Duration
	var rates, allocations []float64
	for _, t := range r.turns {
		r.Calls, r.facts = r.Calls+t.Calls, t.Facts
		latencies, rates, allocations = append(latencies, t.Latencies...), append(rates, t.Rate), append(allocations, t.Allocations)
	}
	r.P50 = loadgen.Percentile(latencies, 50) / time.Duration(repeat)
	r.P99 = loadgen.Percentile(latencies, 99) / time.Duration(repeat)
	r.Rate = loadgen.Percentile(rates, 50) * float64(rows*repeat)
	// The timing loop's own allocations come to a small fraction.
	r.Allocations = math.Round(10*loadgen.Percentile(allocations, 50)/float64(repeat)) / 10
	r.Load, r.StartUp, r.PeakRSS, r.Threads = r.process.Load, r.process.startUp, r.process.peakRSS, r.process.threads
}

func (c *contest) modelName() string {
	if c.net == nil {
		return ""
	}
	return c.net.name
}
