// Package signature says how a graph is called: how a caller's arguments map to its inputs, what
// their sizes must be, and how its outputs are arranged.
package signature

import (
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
)

// Signature is how a program is called, and what it returns.
type Signature struct {
	Params []Param // in the order of the module's forward method
	Inputs []Input // the leaves of Params, in order
	Result *Tree

	byName      map[string]int // indexes Params
	byLeafName  map[string]int // indexes Inputs
	leafCount   int            // of Params
	flat        bool           // each parameter is one input, and none is fixed
	tensorsOnly bool           // Inputs leaves out those that are not tensors
	constraints
}

// Param is a parameter of the module's forward method.
type Param struct {
	Name string
	Tree *Tree
}

// Input is one leaf of the parameters.
type Input struct {
	Name  string       // such as "x", "pair[0]" or "batch.mask"
	Value *graph.Value // a tensor or an integer; nil if export fixed this input
	Fixed any          // what it was fixed to: nil, bool, int64, float64 or string

	// Optional marks a matrix that may be left out, which the graph then gets as None. It has the
	// shape of the last required matrix before it.
	Optional bool
	Example  []int // the shape that export saw; nil if unknown
}

// New returns the signature of a program whose inputs are the leaves of params, in order. It
// names the inputs after their parameters. Each call is checked against the inputs' shapes, the
// ranges of their symbols, and the guards, which are Python conditions such as "L['x'].size()[0] % 2 == 0".
//
// If params has more leaves than there are inputs, the inputs are the tensors among them. The
// program was then specialised to the other leaves, and nothing says what their values were.
func New(params []Param, inputs []Input, result *Tree, ranges map[string]sym.Range, guards []string) *Signature {
	s := &Signature{Params: params, Inputs: inputs, Result: result, byName: map[string]int{}, byLeafName: map[string]int{}}
	for i, param := range params {
		s.byName[param.Name] = i
	}
	s.leafCount = Leaves(params)
	if s.tensorsOnly = s.leafCount != len(inputs); !s.tensorsOnly {
		s.flat = true
		for _, param := range params {
			param.Tree.Leaves(param.Name, func(i int, name string) { inputs[i].Name, s.byLeafName[name] = name, i })
			s.flat = s.flat && param.Tree.Kind == Leaf && inputs[param.Tree.Index].Value != nil
		}
	}
	s.constrain(ranges, guards)
	return s
}

// Leaves returns the number of leaves in all the parameters.
func Leaves(params []Param) (n int) {
	for _, param := range params {
		n += param.Tree.Len()
	}
	return n
}
