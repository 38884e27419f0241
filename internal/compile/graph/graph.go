// Package graph is the form in which a model is rewritten between reading and running.
//
// A graph is plain Go data and holds no native memory. Work on weights, such as folding or
// packing them, is written as nodes in [Graph.Init], which run once at load. Nothing is cached
// in a graph, so a pass may edit any field; [Graph.Uses] and [Graph.Aliases] are snapshots.
package graph

import (
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Graph is a whole model.
type Graph struct {
	// Init runs once, at load, in order. Its nodes read only literals, weights that are never
	// written, and each other's outputs. What Body does not use is freed as soon as it can be.
	Init []*Node
	// Body runs for each call.
	Body *Block
	// Updates follow Body. [Graph.WriteUpdates] moves them into it before any pass.
	Updates []Update
	// FewRows says that most calls give the layers so few rows that they wait for their weights.
	// Its threads then stay awake through a call, for our own kernels alone.
	FewRows bool
	// Storable says that its weights can be stored rounded, as a checkpoint's can. They are then rounded before
	// any other pass, so that neither the CPU nor the rest of the graph has a say in it.
	Storable bool
}

// Block is a list of nodes that run in order. They may read the values of enclosing blocks.
type Block struct {
	Inputs  []*Value
	Nodes   []*Node
	Outputs []any // operands
}

// Node is one call of an operator.
type Node struct {
	Name    string
	Op      string // a dispatcher operator, such as "aten::add.Tensor" or "aten::relu", or one in ops.go
	Args    []Arg
	Outputs []*Value // one for each of the operator's results
	Blocks  []*Block
	Source  string // the Python file, line and code that made the node, if the file records them
	BoundTo string // what Op was when the node was last bound
}

// Arg is an argument of a node.
//
// Once a graph is bound to the operators' schemas, as it is before any pass, a node has all its
// arguments, named and in order, with defaults filled in and the flags set. A pass may add nodes
// that leave out names (those go by position), defaults and flags: lowering binds them again.
type Arg struct {
	Name string
	// Value is an operand: a *Value, nil, bool, int64, uint64 (from 2^63 only), float64, complex128,
	// string, tensor.DType, Layout, MemoryFormat, Device, or a []any of operands.
	Value any
	// Written means that the operator changes this argument in place.
	Written bool
	// Aliased means that an output may share memory with this argument.
	Aliased bool
}

// Layout is a value of c10::Layout.
type Layout int64

// Strided is the layout of ordinary, dense tensors.
const Strided Layout = 0

// MemoryFormat is a value of c10::MemoryFormat.
type MemoryFormat int64

// The memory formats.
const (
	Contiguous MemoryFormat = iota
	Preserve
	ChannelsLast
	ChannelsLast3D
)

// Device is a device's type, such as "cpu".
type Device string

// Kind says what a value holds.
type Kind uint8

// The kinds of value.
const (
	Tensor Kind = iota
	Int
	Float
	Bool
	List   // of tensors; see OpUnpack
	Opaque // anything else, such as packed weights
)

// Value is a block's input, a node's output or a weight. It is defined once.
type Value struct {
	Name string
	Kind Kind

	// What export saw of a tensor. Shape is nil if unknown, and so is a size that is unknown.
	// DType is 0 if unknown, even where Shape is known.
	// Strides are a hint only: a kernel may lay its result out otherwise.
	DType   tensor.DType
	Shape   []*sym.Expr
	Strides []*sym.Expr

	// Expr is the value of an Int, Float or Bool in terms of the graph's symbols, or nil.
	Expr *sym.Expr
	// Weight is set for a parameter, buffer or constant tensor.
	Weight *Weight
}

// Weight is a stored tensor: a view of a storage. A weight that Body writes is the model's
// state; see [Aliases.Written].
type Weight struct {
	tensor.View // its Strides are never nil
	Storage     *Storage
	// Rounded is set for one that was stored so. Its Storage cannot be read, and its graph needs a precision.
	Rounded *Rounded
}

// Rounded is a weight as integers: a row of Levels and one of the Scales for each output. Balance, which may be nil,
// has a factor for each input.
type Rounded struct {
	Format                  tensor.Format
	Transposed              bool // The weight has its outputs last.
	Levels, Scales, Balance *Value
}

// NewWeight returns the value of a stored tensor.
func NewWeight(name string, view tensor.View, storage *Storage) *Value {
	if view.Strides == nil {
		view.Strides = tensor.RowMajor(view.Shape)
	}
	return &Value{Name: name, DType: view.DType, Shape: sym.Ints(view.Shape...), Strides: sym.Ints(view.Strides...), Weight: &Weight{View: view, Storage: storage}}
}

// Storage is a run of bytes that one or more weights view. It is read when the graph is lowered,
// and only if some node still uses it.
type Storage struct {
	Size int64
	Read func(dst []byte) error // fills Size bytes
	// ReadAt, which may be nil, reads whole elements from an offset on.
	ReadAt func(dst []byte, offset int64) error
}

// Arg returns the operand of the named argument, or nil.
func (n *Node) Arg(name string) any {
	for _, arg := range n.Args {
		if arg.Name == name {
			return arg.Value
		}
	}
	return nil
}

// Input returns the named argument if it is a value, and nil if it is a literal, a list or absent.
func (n *Node) Input(name string) *Value {
	v, _ := n.Arg(name).(*Value)
	return v
}

// NewNode returns a node that calls op with operands by position.
func NewNode(op string, outputs []*Value, operands ...any) *Node {
	n := &Node{Name: op, Op: op, Outputs: outputs, Args: make([]Arg, len(operands))}
	if len(outputs) > 0 && outputs[0].Name != "" {
		n.Name = outputs[0].Name
	}
	for i, operand := range operands {
		n.Args[i].Value = operand
	}
	return n
}

// Type returns what is known of a tensor before any call: -1 stands for a size that is not fixed.
func (v *Value) Type() tensor.Type {
	if v.Shape == nil {
		return tensor.Type{}
	}
	t := tensor.Type{DType: v.DType, Shape: make([]int, len(v.Shape))}
	for i, e := range v.Shape {
		t.Shape[i] = -1
		if n, ok := e.Fixed(); ok {
			t.Shape[i] = int(n)
		}
	}
	return t
}

// FixedShape returns a tensor's shape, if it is known and has no symbolic size.
func (v *Value) FixedShape() ([]int64, bool) { return Fixed(v.Shape) }

// Fixed returns the numbers in a shape or list of strides, if that is all that it holds.
func Fixed(exprs []*sym.Expr) ([]int64, bool) {
	numbers := make([]int64, len(exprs))
	for i, e := range exprs {
		var ok bool
		if numbers[i], ok = e.Fixed(); !ok {
			return nil, false
		}
	}
	return numbers, exprs != nil
}

// Ints returns the operand for a list of integers.
func Ints[T int | int64](numbers ...T) []any {
	list := make([]any, len(numbers))
	for i, n := range numbers {
		list[i] = int64(n)
	}
	return list
}
