// Package plan lowers a graph to the list of operator calls that cgo/plan runs.
package plan

import (
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

var (
	planNew   = native.NewEntry("plan_new")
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
func Lower(g *graph.Graph) (*Plan, error) {
	if err := Bind(g); err != nil {
		return nil, err
	}
	parts := separate(g)
	if err := Bind(g); err != nil {
		return nil, err
	}
	unstarted, steps, err := send(parts)
	if err != nil {
		return nil, err
	}
	defer unstarted.Release()
	reply, err := planStart.Do(unstarted)
	if err != nil {
		return nil, errors.WithMessage(err, "prepare the weights")
	}
	return &Plan{Target: reply.Object(), Stateful: len(parts.state) > 0, Steps: steps}, nil
}

// send makes the native plan, which on return is the only holder of the storages.
func send(parts *parts) (native.Object, []Step, error) {
	init, body := newEncoder(nil), newEncoder(parts.constants)
	init.block(parts.init, 0)
	body.block(parts.body, 0)
	for _, e := range []*encoder{init, body} {
		if e.undefined != nil {
			return 0, nil, errors.Errorf("%v is used where it is not defined", e.undefined)
		}
		e.Int(e.slotCount)
	}

	var request native.Request
	request.List(len(parts.storages))
	for _, storage := range parts.storages {
		a, err := core.BuildUnowned(tensor.Type{DType: tensor.Uint8, Shape: []int{int(storage.Size)}}, storage.Read)
		if err != nil {
			return 0, nil, err
		}
		defer a.Close()
		request.Tensor(a.Handle())
	}
	request = append(append(request, init.Request...), body.Request...)
	request.Int(int64(len(parts.state)))
	reply, err := planNew.Run(request, make([]uint64, 32))
	if err != nil {
		return 0, nil, err
	}
	return reply.Object(), body.steps, nil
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
