// Package plan lowers a graph to the list of operator calls that cgo/plan runs.
package plan

import (
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/native"
)

var (
	planNew   = native.NewEntry("plan_new")
	planLoad  = native.NewEntry("plan_load")
	planStart = native.NewEntry("plan_start")
	planClone = native.NewEntry("plan_clone")
	planTimed = native.NewEntry("plan_timed")
)

// Plan is a graph that is ready to run, with state of its own.
type Plan struct {
	// Target, given to ops.Invoke, takes the inputs of the graph's body and gives its outputs.
	// It never changes an input, and no output shares memory with a weight.
	Target native.Object
	// Stateful means that the graph writes its weights, so calls must not overlap.
	Stateful bool
	// Steps lists the body's instructions, each before those nested in it.
	Steps []Step
}

// Step describes one instruction.
type Step struct {
	Name, Op, Source string // as in graph.Node
	Depth            int    // how many instructions it is nested in
}

// Lower binds a graph, reads the weights that it uses, and runs its Init. It changes the graph.
func Lower(g *graph.Graph) (*Plan, error) { return LowerOn(g, nil) }

// LowerOn is Lower with some threads to prepare the weights on, or with nil the caller's.
func LowerOn(g *graph.Graph, spread Spread) (*Plan, error) {
	if err := Bind(g); err != nil {
		return nil, err
	}
	parts := separate(g)
	if err := BindNew(g); err != nil {
		return nil, err
	}
	stages, constants := inStages(g, parts)
	body := newEncoder(constants)
	body.whole(g.Body)
	body.constantsOf(parts.state)
	if err := body.err(); err != nil {
		return nil, err
	}

	reply, err := planNew.Do(int64(len(constants)))
	if err != nil {
		return nil, err
	}
	unstarted := reply.Object()
	defer unstarted.Release()
	run := func(s *stage) error { return s.run(unstarted, parts.storages, constants) }
	if err := runStages(stages, spread, run); err != nil {
		return nil, err
	}
	body.Bool(g.FewRows)
	body.Value(unstarted)
	started, err := planStart.Run(body.Request, make([]uint64, 32))
	if err != nil {
		return nil, err
	}
	return &Plan{Target: started.Object(), Stateful: len(parts.state) > 0, Steps: body.steps}, nil
}

// Clone returns a plan that shares the constants, and has its own state as it was loaded.
func (p *Plan) Clone() (*Plan, error) { return p.derive(planClone) }

// Timed returns a plan that shares the constants and the state. Its calls have one more result, a
// list of the nanoseconds spent in each of Steps. A step's time includes those nested in it.
func (p *Plan) Timed() (*Plan, error) { return p.derive(planTimed) }

func (p *Plan) derive(entry native.Entry) (*Plan, error) {
	reply, err := entry.Do(p.Target)
	if err != nil {
		return nil, err
	}
	return &Plan{Target: reply.Object(), Stateful: p.Stateful, Steps: p.Steps}, nil
}

// Close frees the plan. No call may be in flight.
func (p *Plan) Close() { p.Target.Release() }
