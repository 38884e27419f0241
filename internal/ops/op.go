package ops

import (
	"slices"
	"strings"
	"sync"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/native"
)

// cost says what an operator's running time follows.
type cost uint8

const (
	byOperands cost = iota // the elements of all its operands
	byIndices              // those of all but the first, a table that it only samples
	constant               // a view. If it has to copy much, the inline limit sends it to the gate.
	unknown                // a custom operator
)

var sampling = []string{"aten::embedding", "aten::gather", "aten::index", "aten::index_select", "aten::take"}

// Op is one overload of an operator, looked up when it is first used.
type Op struct {
	name     string
	resolved atomic.Pointer[resolvedOp]
	source   gate.Source
}

type resolvedOp struct {
	target native.Object
	cost   cost
	schema *native.Operator
	guards []guard
}

// NewOp names an overload, as in "aten::add.Tensor" or "aten::relu".
func NewOp(name string) *Op { return &Op{name: name} }

var opsByOverload sync.Map // *native.Operator → *Op

// opFor returns the Op of an overload that has been found already.
func opFor(overload *native.Operator) *Op {
	op, ok := opsByOverload.Load(overload)
	if !ok {
		op, _ = opsByOverload.LoadOrStore(overload, NewOp(overload.String()))
	}
	return op.(*Op)
}

func (op *Op) resolve() (*resolvedOp, error) {
	if r := op.resolved.Load(); r != nil {
		return r, nil
	}
	name, overload, _ := strings.Cut(op.name, ".")
	found := native.FindOperator(name, overload)
	if found == nil {
		return nil, errors.New("this libtorch has no such operator")
	}
	r := &resolvedOp{target: found.Target, schema: found, guards: guardsOf(found)}
	switch {
	case !strings.HasPrefix(name, "aten::"):
		r.cost = unknown
	case slices.Contains(sampling, name):
		r.cost = byIndices
	case len(found.Parameters) > 0 && found.Parameters[0].Aliased && !found.Parameters[0].Written:
		r.cost = constant
	}
	op.resolved.Store(r)
	return r, nil
}
