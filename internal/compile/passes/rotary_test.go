package passes

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// The programs that transformers exports are tested in package model.

func (b *builder) slice(x value, axis, start, end int) value {
	shape := shapeOf(x)
	shape[axis] = end - start
	return b.floats("slice.Tensor", shape, x, axis, start, end)
}

func TestReplaceRotations(t *testing.T) {
	type halves func(b *builder, x value) (first, second value)
	sliced := func(b *builder, x value) (value, value) { return b.slice(x, 3, 0, 4), b.slice(x, 3, 4, 8) }
	for name, c := range map[string]struct {
		halves   halves
		angles   []int
		replaced bool
	}{
		"for each text":  {sliced, []int{2, 1, 5, 8}, true},
		"for all texts":  {sliced, []int{5, 8}, true},
		"for each head":  {sliced, []int{3, 1, 8}, true},
		"one to a token": {sliced, []int{5, 1}, false},
		"in chunks": {func(b *builder, x value) (value, value) {
			list := &graph.Value{Kind: graph.List}
			b.Node("chunk", []*graph.Value{list}, x, 2, -1)
			first, second := sliced(b, x)
			first.Value, second.Value = like(first.Value, "chunk"), like(second.Value, "chunk")
			b.Node(graph.OpUnpack, []*graph.Value{first.Value, second.Value}, list)
			return first, second
		}, []int{5, 8}, true},
		"the other way": {func(b *builder, x value) (value, value) {
			return b.slice(x, 3, 4, 8), b.slice(x, 3, 0, 4)
		}, []int{5, 8}, false},
		"unevenly": {func(b *builder, x value) (value, value) {
			return b.slice(x, 3, 0, 3), b.slice(x, 3, 3, 8)
		}, []int{5, 8}, false},
		"of another tensor": {func(b *builder, x value) (value, value) { return sliced(b, x.Tanh()) }, []int{5, 8}, false},
		"in pairs side by side": {func(b *builder, x value) (value, value) {
			return b.floats("slice.Tensor", []int{2, 3, 5, 4}, x, 3, 0, 8, 2), b.floats("slice.Tensor", []int{2, 3, 5, 4}, x, 3, 1, 8, 2)
		}, []int{5, 8}, false},
	} {
		t.Run(name, func(t *testing.T) {
			b := newKernelBuilder(t)
			x := b.input(2, 5, 3, 8).Transpose(1, 2)
			first, second := c.halves(b, x)
			out := x.Mul(b.input(c.angles...)).Add(b.input(c.angles...).Mul(second.Neg().Cat(-1, first)))
			assert.Equal(t, c.replaced, strings.Contains(b.check(rounding, all(""), out), opRotate))
		})
	}
}

func TestShareKeys(t *testing.T) {
	repeated := func(axis int) func(*builder, value) value {
		return func(b *builder, x value) value {
			wider, expanded := slices.Insert(shapeOf(x), axis, 1), slices.Insert(shapeOf(x), axis, 3)
			return b.floats("expand", expanded, b.floats("unsqueeze", wider, x, axis), expanded).Reshape(2, 6, 9, 4)
		}
	}
	interleaved := func(b *builder, x value) value {
		return b.floats("repeat_interleave.self_int", []int{2, 6, 9, 4}, x, 3, 1)
	}
	for name, c := range map[string]struct {
		key, value func(*builder, value) value
		shared     bool
	}{
		"each in a row":   {repeated(2), repeated(2), true},
		"interleaved":     {interleaved, repeated(2), true},
		"all in turn":     {repeated(1), repeated(1), false},
		"only the values": {repeated(3), repeated(2), false},
	} {
		t.Run(name, func(t *testing.T) {
			b := newKernelBuilder(t)
			out := b.same("scaled_dot_product_attention", b.input(2, 6, 9, 4), c.key(b, b.input(2, 2, 9, 4)), c.value(b, b.input(2, 2, 9, 4)))
			assert.Equal(t, c.shared, b.check(rounding, only(replaceAttention, shareKeys, dropDeadCode), out) == opAttention)
		})
	}
}
