package plan

import (
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/native"
)

// The kinds of operand and of instruction in cgo/plan/plan.h, which also gives the format.
const (
	literalOperand = iota
	slotOperand
	constantOperand
	listOperand
)

const (
	callInstruction = iota
	scalarInstruction
)

var builtins = map[string]int64{
	graph.OpUnpack: 2, graph.OpIf: 3, graph.OpWhile: 4, graph.OpScan: 5, graph.OpAutocast: 6,
}

// An encoder writes a block, giving each value that it defines a slot.
type encoder struct {
	native.Request
	slots     map[*graph.Value]int64 // of the values in scope
	slotCount int64
	constants map[*graph.Value]int64
	steps     []Step
	undefined *graph.Value // the first that was read out of scope
}

func newEncoder(constants map[*graph.Value]int64) *encoder {
	return &encoder{slots: map[*graph.Value]int64{}, constants: constants}
}

// whole writes an outermost block, and its number of slots.
func (e *encoder) whole(b *graph.Block) {
	e.block(b, 0)
	e.Int(e.slotCount)
}

func (e *encoder) err() error {
	if e.undefined != nil {
		return errors.Errorf("%v is used where it is not defined", e.undefined)
	}
	return nil
}

// lastUses returns the block's own values that each of its nodes is the last to need, and then
// those that are left at its end.
func lastUses(b *graph.Block) [][]*graph.Value {
	values := slices.Clone(b.Inputs)
	last := map[*graph.Value]int{}
	for i, n := range b.Nodes {
		n.EachRead(func(v *graph.Value) { last[v] = i })
		for _, v := range n.Outputs {
			values, last[v] = append(values, v), i
		}
	}
	graph.EachValue(b.Outputs, func(v *graph.Value) { last[v] = len(b.Nodes) })
	frees := make([][]*graph.Value, len(b.Nodes)+1)
	for _, v := range values {
		frees[last[v]] = append(frees[last[v]], v)
	}
	return frees
}

func (e *encoder) block(b *graph.Block, depth int) {
	frees := lastUses(b)
	e.define(b.Inputs)
	e.List(len(b.Nodes))
	for i, n := range b.Nodes {
		e.instruction(n, frees[i], depth)
	}
	e.operands(b.Outputs)
	e.slotsOf(frees[len(b.Nodes)])
	e.forget(frees[len(b.Nodes)])
}

func (e *encoder) instruction(n *graph.Node, frees []*graph.Value, depth int) {
	e.steps = append(e.steps, Step{Name: n.Name, Op: n.Op, Source: n.Source, Depth: depth})
	e.Text(label(n))
	if kind, ok := builtins[n.Op]; ok {
		e.Int(kind)
	} else if name, ok := strings.CutPrefix(n.Op, graph.ScalarPrefix); ok {
		e.Int(scalarInstruction)
		e.Text(name)
	} else {
		e.Int(callInstruction)
		e.Value(Find(n.Op).Target)
	}
	operands, written := make([]any, len(n.Args)), []any{}
	for i, arg := range n.Args {
		if operands[i] = arg.Value; arg.Written {
			written = append(written, int64(i))
		}
	}
	e.operands(operands)
	e.Value(written)
	e.define(n.Outputs)
	e.slotsOf(frees)
	e.List(len(n.Blocks))
	for _, b := range n.Blocks {
		e.block(b, depth+1)
	}
	e.forget(frees)
}

func (e *encoder) define(values []*graph.Value) {
	for _, v := range values {
		e.slots[v] = e.slotCount
		e.slotCount++
	}
	e.slotsOf(values)
}

func (e *encoder) forget(values []*graph.Value) {
	for _, v := range values {
		delete(e.slots, v)
	}
}

func (e *encoder) slotsOf(values []*graph.Value) {
	e.List(len(values))
	for _, v := range values {
		e.Int(e.slots[v])
	}
}

func (e *encoder) constantsOf(values []*graph.Value) {
	e.List(len(values))
	for _, v := range values {
		e.Int(e.constants[v])
	}
}

func (e *encoder) operands(operands []any) {
	e.List(len(operands))
	for _, operand := range operands {
		e.operand(operand)
	}
}

func (e *encoder) operand(operand any) {
	if v, ok := operand.(*graph.Value); ok {
		e.value(v)
		return
	}
	literal := true
	graph.EachValue(operand, func(*graph.Value) { literal = false })
	if literal {
		e.Int(literalOperand)
		e.ValueWith(operand, e.enumeration)
	} else {
		e.Int(listOperand)
		e.operands(operand.([]any))
	}
}

func (e *encoder) value(v *graph.Value) {
	if slot, ok := e.slots[v]; ok {
		e.Int(slotOperand)
		e.Int(slot)
	} else if index, ok := e.constants[v]; ok {
		e.Int(constantOperand)
		e.Int(index)
	} else if e.undefined == nil {
		e.undefined = v
	}
}

func (e *encoder) enumeration(literal any) {
	switch literal := literal.(type) {
	case graph.Layout:
		e.Int(int64(literal))
	case graph.MemoryFormat:
		e.Int(int64(literal))
	case graph.Device:
		e.Value(native.CPU{})
	default:
		e.Value(literal) // panics: a pass made an operand that graph.Arg does not allow
	}
}
