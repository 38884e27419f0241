package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// replaceRotations gives our operator the rotary position embeddings that models spell out as
// x * cos + cat(-second half of x, first half of x) * sin. The other nodes are left for dropDeadCode.
func replaceRotations(g *graph.Graph) {
	f, exposed := study(g), exposedStrides(g, nil)
	for _, n := range g.Body.Nodes {
		for _, terms := range eitherOrder(n, "add") {
			x, sin := f.turnedTerm(terms[1])
			cos := f.otherFactor(terms[0], x)
			if !hasRank(x, 1, 4) || !alike(x, n.Outputs[0]) || !alike(cos, sin) || f.touchesWritten(n) || exposed[n.Outputs[0]] {
				continue
			}
			features := channelCount(x, len(x.Shape)-1)
			if len(cos.Shape) > 0 && channelCount(cos, len(cos.Shape)-1) == features {
				become(n, opRotate, x, cos, sin, features, features/2)
				break
			}
		}
	}
}

// eitherOrder returns the operands of a sum or a product of two float32 tensors, both ways round.
func eitherOrder(n *graph.Node, how string) [][2]*graph.Value {
	does, left, right := arithmetic(n)
	if does != how || !isFloat32(left) || !isFloat32(right) {
		return nil
	}
	a, b := left.(*graph.Value), right.(*graph.Value)
	return [][2]*graph.Value{{a, b}, {b, a}}
}

// otherFactor returns what x was multiplied by to give a product, or nil.
func (f *facts) otherFactor(product, x *graph.Value) *graph.Value {
	for _, factors := range eitherOrder(f.origin(product), "mul") {
		if factors[0] == x {
			return factors[1]
		}
	}
	return nil
}

// turnedTerm reads cat(-second half of x, first half of x) * sin.
func (f *facts) turnedTerm(term *graph.Value) (x, sin *graph.Value) {
	for _, factors := range eitherOrder(f.origin(term), "mul") {
		cat := f.origin(factors[0])
		parts, _ := cat.Arg("tensors").([]any)
		if cat.Op != "aten::cat" || len(parts) != 2 || !isFloat32(parts[0]) || !isFloat32(parts[1]) || !isLastAxis(cat.Arg("dim"), factors[0]) {
			continue
		}
		negation := f.origin(parts[0].(*graph.Value))
		x := f.halved(parts[1].(*graph.Value), 0)
		if negation.Op == "aten::neg" && alike(x, factors[0]) && f.halved(negation.Input("self"), 1) == x {
			return x, factors[1]
		}
	}
	return nil, nil
}

// halved returns the tensor whose last dimension has v as its half number 0 or 1, or nil.
func (f *facts) halved(v *graph.Value, half int) *graph.Value {
	if !hasRank(v, 1, mostDimensions) {
		return nil
	}
	last := len(v.Shape) - 1
	cut, size := f.origin(v), channelCount(v, last)
	placed := cut.Op == "aten::slice.Tensor" && cut.Arg("step") == int64(1) && cut.Arg("start") == int64(half)*size
	if cut.Op == graph.OpUnpack && len(cut.Outputs) == 2 && slices.Index(cut.Outputs, v) == half {
		list, _ := cut.Args[0].Value.(*graph.Value)
		cut = f.origin(list)
		placed = splits[name(cut)]
	}
	x := cut.Input("self")
	if !placed || size == 0 || !hasRank(x, last+1, last+1) || !isLastAxis(cut.Arg("dim"), x) || channelCount(x, last) != 2*size {
		return nil
	}
	return x
}
