package exported

import (
	"cmp"
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
)

// restoreLayouts gives each input the order in memory that its example had, such as channels last.
// The executor makes inputs contiguous, but the graph's views hold only for the example's layout.
func restoreLayouts(body *graph.Block) {
	var nodes []*graph.Node
	for i, v := range body.Inputs {
		order := memoryOrder(v)
		if slices.IsSorted(order) {
			continue
		}
		back := make([]int64, len(order))
		for at, dim := range order {
			back[dim] = int64(at)
		}
		given := &graph.Value{Name: v.Name, DType: v.DType, Shape: v.Shape}
		permuted, dense := &graph.Value{Name: v.Name, DType: v.DType}, &graph.Value{Name: v.Name, DType: v.DType}
		body.Inputs[i] = given
		nodes = append(nodes,
			graph.NewNode("aten::permute", []*graph.Value{permuted}, given, graph.Ints(order...)),
			graph.NewNode("aten::contiguous", []*graph.Value{dense}, permuted),
			graph.NewNode("aten::permute", []*graph.Value{v}, dense, graph.Ints(back...)))
	}
	body.Nodes = append(nodes, body.Nodes...)
}

// memoryOrder returns a tensor's dimensions from the largest stride to the smallest, or nil if that
// is their own order, or cannot be told.
func memoryOrder(v *graph.Value) []int64 {
	if len(v.Strides) != len(v.Shape) || slices.Contains(v.Strides, nil) {
		return nil
	}
	var order []int64
	var strides, telling []float64
	for dim, e := range v.Strides {
		stride := e.Substitute(func(string) *sym.Expr { return sym.Int(64) }).Eval(nil)
		order, strides = append(order, int64(dim)), append(strides, stride)
		if size, _ := v.Shape[dim].Fixed(); size != 1 && stride != 0 {
			telling = append(telling, -stride)
		}
	}
	if slices.IsSorted(telling) {
		return nil
	}
	slices.SortStableFunc(order, func(a, b int64) int { return cmp.Compare(strides[b], strides[a]) })
	return order
}
