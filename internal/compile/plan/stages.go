package plan

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// stageBytes is how much a stage reads before the next one begins.
const stageBytes = 512 << 10

// A stage reads a few storages and prepares them. So the weights as they were stored take little
// memory at any time, and are packed while they are still in the cache.
type stage struct {
	graph.Block                // It takes the storages, and gives the constants that are needed later.
	done        []*graph.Value // the earlier constants that nothing needs after it

	number    int
	bytes     int64    // that it reads
	inherits  int64    // the bytes of the tensors that it takes from earlier stages
	followers []*stage // those that must wait for it
	waits     int      // how many it must still wait for
	// A chain is a run of stages that each follow the last, as the parts of one weight do. Its first
	// has the bytes of them all, and the others have 0.
	chainBytes int64
}

// full is also true of a stage that waits, so that the next weight need not.
func (s *stage) full() bool { return s.bytes >= stageBytes || s.waits > 0 && s.bytes > stageBytes/16 }

func (s *stage) memory() int64 { return s.bytes + s.inherits }

// follow makes a stage wait for an earlier one.
func (s *stage) follow(earlier *stage) {
	if earlier != nil && earlier != s && !earlier.leadsTo(s) {
		earlier.followers = append(earlier.followers, s)
		s.waits++
	}
}

func (s *stage) leadsTo(later *stage) bool { return slices.Contains(s.followers, later) }

func sumChains(stages []*stage) {
	first := stages[0]
	for i, s := range stages {
		if i > 0 && !stages[i-1].leadsTo(s) {
			first = s
		}
		first.chainBytes += s.bytes
	}
}

// inStages cuts up the Init of a separated graph, and numbers the constants that the stages give.
func inStages(g *graph.Graph, p *parts) ([]*stage, map[*graph.Value]int64) {
	stages := []*stage{{}}
	var values []*graph.Value
	maker, lastReader := map[*graph.Value]*stage{}, map[*graph.Value]*stage{}
	read := func(v *graph.Value) {
		s := stages[len(stages)-1]
		if storage := p.storages[v]; storage != nil && maker[v] == nil {
			s.Inputs, values, maker[v] = append(s.Inputs, v), append(values, v), s
			s.bytes += storage.Size
		}
		if _, fixed := v.FixedShape(); fixed && v.DType != 0 && lastReader[v] != nil && lastReader[v] != s {
			s.inherits += int64(v.Type().Bytes())
		}
		s.follow(lastReader[v]) // A value's readers keep their order, so that the last can free it.
		lastReader[v] = s
	}
	for _, n := range g.Init {
		// A small storage, such as a bias, stays with the weights before it.
		if storage := p.storages[n.Input("self")]; storage != nil && storage.Size > stageBytes/16 && stages[len(stages)-1].full() {
			stages = append(stages, &stage{number: len(stages)})
		}
		n.EachRead(read)
		s := stages[len(stages)-1]
		s.Nodes = append(s.Nodes, n)
		for _, v := range n.Outputs {
			values, maker[v], lastReader[v] = append(values, v), s, s
		}
	}
	for _, v := range p.state {
		read(v)
		lastReader[v] = nil
	}
	eachRead(g.Body, func(v *graph.Value) { lastReader[v] = nil })

	constants := map[*graph.Value]int64{}
	for _, v := range values {
		if s := lastReader[v]; s != maker[v] {
			maker[v].Outputs, constants[v] = append(maker[v].Outputs, v), int64(len(constants))
			if s != nil {
				s.done = append(s.done, v)
			}
		}
	}
	sumChains(stages)
	return stages, constants
}

func (s *stage) run(plan native.Object, storages map[*graph.Value]*graph.Storage, constants map[*graph.Value]int64) error {
	e := newEncoder(constants)
	e.whole(&s.Block)
	if err := e.err(); err != nil {
		return err
	}
	for _, v := range s.Outputs {
		e.Int(constants[v.(*graph.Value)])
	}
	e.constantsOf(s.done)
	e.Value(plan)
	for _, v := range s.Inputs {
		a, err := core.BuildUnowned(tensor.Type{DType: tensor.Uint8, Shape: []int{int(storages[v].Size)}}, storages[v].Read)
		if err != nil {
			return err
		}
		defer a.Close()
		e.Tensor(a.Handle())
	}
	_, err := planLoad.Run(e.Request, make([]uint64, 32))
	return errors.WithMessage(err, "prepare the weights")
}
