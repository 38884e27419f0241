package main

import (
	"context"
	"slices"
	"time"

	"github.com/ndtorch/ndtorch/internal/tools/loadgen"
)

// schedule says how long a contest lasts: until it has had both its rounds and its time.
type schedule struct {
	rounds int
	each   time.Duration // the time for each entrant
	turn   time.Duration
	trial  time.Duration // After this much, a setting that trails its team takes no more turns.
}

func takeTurns(ctx context.Context, runners []*runner, plan schedule, p pace) {
	order := slices.Clone(runners)
	round := func() {
		for _, r := range order {
			if r.Failure == "" {
				r.fail(r.takeTurn(ctx, plan.turn))
			}
		}
		order = slices.DeleteFunc(order, func(r *runner) bool { return r.Failure != "" })
		slices.Reverse(order) // so that a drift in the machine's speed favours nobody
	}
	if p == quick {
		round()
		for _, r := range order {
			r.turns, r.spent = nil, 0
		}
	}
	start := time.Now()
	for n := 0; ctx.Err() == nil && (n < plan.rounds || time.Since(start) < plan.each*time.Duration(len(order))); n++ {
		round()
		order = slices.DeleteFunc(order, func(r *runner) bool { return r.spent >= plan.trial && r.trails(runners) })
	}
}

func (r *runner) takeTurn(ctx context.Context, d time.Duration) (err error) {
	var t turn
	start := time.Now()
	if r.restarts {
		t, err = r.restart(ctx)
	} else {
		t, err = r.process.takeTurn(max(r.callers, 1), d)
	}
	r.turns, r.spent = append(r.turns, t), r.spent+time.Since(start)
	return err
}

// restart times a new worker up to its hello, which comes with its first result.
func (r *runner) restart(ctx context.Context) (turn, error) {
	r.process.close()
	start := time.Now()
	p, err := startProcess(ctx, r.command)
	elapsed := time.Since(start)
	if p != nil {
		p.close()
		r.process = p
	}
	return turn{Calls: 1, Rate: 1 / elapsed.Seconds(), Latencies: []time.Duration{elapsed}}, err
}

// trails reports whether another setting of its team has been faster so far.
func (r *runner) trails(runners []*runner) bool {
	return r.team != "" && slices.ContainsFunc(runners, func(other *runner) bool {
		return other.team == r.team && other.Failure == "" && other.medianRate() > r.medianRate()
	})
}

// medianRate is the calls in a second, in the median turn.
func (r *runner) medianRate() float64 {
	rates := make([]float64, len(r.turns))
	for i, t := range r.turns {
		rates[i] = t.Rate
	}
	return loadgen.Percentile(rates, 50)
}
