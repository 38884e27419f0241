// Package build writes a graph as expressions, and infers each value's dtype and shape. It needs no engine.
//
//	b := build.New(weights)
//	x := b.Input("x", tensor.Float32, sym.Symbol("batch"), 384)
//	up, down := b.Linear("up", 384, 1536), b.Linear("down", 1536, 384)
//	g, err := b.Finish(x.Add(down.Apply(up.Apply(x).GELU())))
//
// The first mistake is recorded, so expressions chain, and [Builder.Finish] returns it.
// Sizes fit only if they do for every value of their symbols, and dtypes are never promoted.
// A value has strides only if it is sure to be row-major, which is all that the passes ask.
package build

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Builder collects the nodes of one graph. It is not safe to share.
type Builder struct {
	weights map[string]*graph.Value
	init    []*graph.Node
	body    graph.Block
	err     error
}

// Value is a tensor in a graph. The zero Value stands for an optional one that is left out.
type Value struct {
	*graph.Value
	b       *Builder
	inPlace bool
}

// Size is an int or a *sym.Expr.
type Size any

// New returns a builder that finds weights by name. Each comes from [graph.NewWeight].
func New(weights map[string]*graph.Value) *Builder { return &Builder{weights: weights} }

// Input adds an input to the graph. Callers must pass it row-major.
func (b *Builder) Input(name string, dtype tensor.DType, sizes ...Size) Value {
	x := Value{Value: &graph.Value{Name: name, DType: dtype, Shape: b.shape(name, sizes)}, b: b}
	b.expect(!slices.ContainsFunc(x.Shape, negative), "the input %v has a negative size", x)
	b.body.Inputs = append(b.body.Inputs, x.Value)
	return x.rowMajorIf(true)
}

// MoveLastInput gives the input that was added last an earlier place.
func (b *Builder) MoveLastInput(to int) {
	last := len(b.body.Inputs) - 1
	b.body.Inputs = slices.Insert(b.body.Inputs[:last], to, b.body.Inputs[last])
}

// Weight returns the named weight, which must have that shape.
func (b *Builder) Weight(name string, shape ...int) Value {
	if !b.expect(b.weights[name] != nil, "the weight %q is missing", name) {
		return b.Adopt(&graph.Value{Name: name})
	}
	return b.Adopt(b.weights[name]).Shaped(shape...)
}

// Adopt returns a weight from [graph.NewWeight], or one of the graph's inputs, as a Value.
func (b *Builder) Adopt(v *graph.Value) Value { return Value{Value: v, b: b} }

// Shaped expects a weight to have a shape, and returns it.
func (x Value) Shaped(shape ...int) Value {
	if needed := sym.Ints(shape...); !equal(x.Shape, needed) {
		x.b.Fail("the weight %q has the shape %s, but the model needs %s", x.Name, describe(x.Shape), describe(needed))
	}
	return x
}

// AtLoad returns a weight, under a name, that is computed from others once. Calls of it cannot nest.
func (b *Builder) AtLoad(name string, compute func() Value) Value {
	b.body.Nodes, b.init = b.init, b.body.Nodes
	x := compute()
	b.body.Nodes, b.init = b.init, b.body.Nodes
	x.Name = name
	return x
}

// Constant returns a float32 weight with these values.
func (b *Builder) Constant(name string, values []float32, shape ...int) Value {
	return b.Computed(name, func(i int) float32 { return values[i] }, shape...)
}

// Computed is Constant for values that are worked out only if the graph is loaded.
func (b *Builder) Computed(name string, element func(i int) float32, shape ...int) Value {
	t := tensor.Type{DType: tensor.Float32, Shape: shape}
	storage := &graph.Storage{Size: int64(t.Bytes()), Read: func(dst []byte) error {
		for i := range t.Len() {
			binary.NativeEndian.PutUint32(dst[4*i:], math.Float32bits(element(i)))
		}
		return nil
	}}
	return Value{Value: graph.NewWeight(name, tensor.View{Type: t}, storage), b: b}
}

// Fail records a mistake of the caller's own.
func (b *Builder) Fail(format string, args ...any) { b.expect(false, format, args...) }

// Err returns the first mistake.
func (b *Builder) Err() error { return b.err }

// Op calls an operator that has no method here, and takes the caller's word for its result's type.
// See [Builder.Node] for op and the operands.
func (b *Builder) Op(op string, dtype tensor.DType, shape []*sym.Expr, operands ...any) Value {
	name, _, _ := strings.Cut(op, ".")
	out := &graph.Value{Name: fmt.Sprint(name, "_", len(b.body.Nodes)), DType: dtype, Shape: append(sym.Ints(), shape...)}
	b.Node(op, []*graph.Value{out}, operands...)
	return Value{Value: out, b: b}
}

// Node is Op for any number of results. An op with no namespace, such as "add.Tensor", is ATen's.
// An operand is one that [graph.Arg] lists, or a Value, a Size, or a slice of either.
func (b *Builder) Node(op string, outputs []*graph.Value, operands ...any) *graph.Node {
	if !strings.Contains(op, "::") {
		op = "aten::" + op
	}
	n := graph.NewNode(op, outputs, operandsOf(b, operands)...)
	b.body.Nodes = append(b.body.Nodes, n)
	return n
}

// Finish returns the graph that gives outputs, or the first mistake. The graph shares its nodes with b.
func (b *Builder) Finish(outputs ...Value) (*graph.Graph, error) {
	results := operandsOf(b, outputs)
	if b.err != nil {
		return nil, b.err
	}
	return &graph.Graph{Init: b.init, Body: &graph.Block{Inputs: b.body.Inputs, Nodes: b.body.Nodes, Outputs: results}}, nil
}

// expect records a mistake unless ok, and reports whether the graph is still free of mistakes.
func (b *Builder) expect(ok bool, format string, args ...any) bool {
	if !ok && b.err == nil {
		b.err = errors.Errorf(format, args...)
	}
	return b.err == nil
}

func operandsOf[T any](b *Builder, items []T) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = b.operand(item)
	}
	return list
}

func (b *Builder) operand(item any) any {
	switch item := item.(type) {
	case Value:
		if item.Value == nil {
			return nil
		}
		b.expect(item.b == b, "%v belongs to another graph", item)
		return item.Value
	case int:
		return int64(item)
	case *sym.Expr:
		return b.measure(item)
	case []Value:
		return operandsOf(b, item)
	case []int:
		return operandsOf(b, item)
	case []*sym.Expr:
		return operandsOf(b, item)
	}
	return item
}

// measure returns the operand for a size. One that varies is read from the first tensor that has it.
func (b *Builder) measure(size *sym.Expr) any {
	if n, ok := size.Fixed(); ok {
		return n
	}
	values := slices.Clone(b.body.Inputs)
	for _, n := range b.body.Nodes {
		values = append(values, n.Outputs...)
	}
	for _, v := range values {
		if dim := slices.IndexFunc(v.Shape, size.Equal); dim >= 0 {
			out := &graph.Value{Name: size.String(), Kind: graph.Int, Expr: size}
			b.Node("sym_size.int", []*graph.Value{out}, v, dim)
			return out
		}
	}
	b.expect(false, "the size %v is not known at run time, since no earlier value has it", size)
	return nil
}

// String describes x for a message, as in `"x" (float32[batch, 3])`.
func (x Value) String() string {
	if x.Value == nil {
		return "nothing"
	}
	return fmt.Sprintf("%q (%v%s)", x.Name, x.DType, describe(x.Shape))
}
