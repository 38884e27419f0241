package passes

import "github.com/ndtorch/ndtorch/internal/compile/graph"

// packable returns the shape of a layer's weights, if our kernels can take those.
func (f *facts) packable(n *graph.Node) ([]int64, bool) {
	weight := n.Input("weight")
	if !isFloat32(n.Arg("input")) || !isFloat32(weight) || !isFloat32(n.Outputs[0]) || !f.constant(weight) {
		return nil, false
	}
	size, fixed := byteSize(weight)
	shape, _ := weight.FixedShape()
	return shape, fixed && size > 0
}

// packableBias reports whether a layer has no bias, or one that our kernels can take.
func (f *facts) packableBias(n *graph.Node) bool {
	bias := n.Input("bias")
	return n.Arg("bias") == nil || isFloat32(bias) && len(bias.Shape) == 1 && f.constant(bias)
}

// memoryOf returns what stands for the memory that a constant views.
func (f *facts) memoryOf(v *graph.Value) any {
	if v = f.baseOf(v); v.Weight != nil {
		return v.Weight.Storage
	}
	return v
}

// baseOf returns the first of the values that a constant views.
func (f *facts) baseOf(v *graph.Value) *graph.Value {
	for v.Weight == nil {
		n := f.producers[v]
		if n == nil || !isView(n) {
			return v
		}
		base, ok := n.Args[0].Value.(*graph.Value)
		if !ok {
			return v
		}
		v = base
	}
	return v
}

// keptTwice returns a test of whether packing a weight would leave a second copy of it, because
// each call also reads its memory in a way that replaced does not accept.
func (f *facts) keptTwice(g *graph.Graph, replaced func(n *graph.Node, v *graph.Value) bool) func(*graph.Value) bool {
	kept := map[any]bool{}
	for _, n := range g.Body.Nodes {
		n.EachRead(func(v *graph.Value) {
			if f.constant(v) && !replaced(n, v) {
				kept[f.memoryOf(v)] = true
			}
		})
	}
	return func(weight *graph.Value) bool {
		size, _ := byteSize(weight)
		return size > negligibleBytes && kept[f.memoryOf(weight)]
	}
}

func packedValue(weight *graph.Value) *graph.Value {
	return &graph.Value{Name: weight.Name + "_packed", Kind: graph.Opaque}
}
