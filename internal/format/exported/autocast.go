package exported

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// doubted is a set of values whose recorded dtypes may be wrong.
type doubted map[*graph.Value]bool

// forgetAutocastTypes removes the dtypes that a file may have wrong, and the assertions on them.
// Strict export works dtypes out with autocast off, so it records float32 for what an autocast
// region gives in bfloat16, and for all that is computed from that.
func forgetAutocastTypes(body *graph.Block) { doubted{}.follow(body, false) }

func (d doubted) follow(b *graph.Block, inRegion bool) {
	for _, n := range b.Nodes {
		region := inRegion || n.Op == graph.OpAutocast && n.Arg("enabled") == true && !showsAutocast(n.Blocks[0], n.Arg("dtype"))
		doubt := region
		n.EachRead(func(v *graph.Value) { doubt = doubt || d[v] })
		for _, inner := range n.Blocks {
			if doubt {
				d.add(inner.Inputs)
			}
			d.follow(inner, region)
		}
		switch {
		case !doubt:
		case n.Op == "aten::_assert_tensor_metadata":
			n.Args = slices.DeleteFunc(n.Args, func(a graph.Arg) bool { return a.Name == "dtype" })
		case n.Op == graph.OpAutocast || n.Arg("dtype") == nil: // else the node says what it gives
			d.add(n.Outputs)
		}
	}
}

func (d doubted) add(values []*graph.Value) {
	for _, v := range values {
		if v.Kind == graph.List || v.Kind == graph.Tensor && !v.DType.Whole() {
			d[v], v.DType = true, 0
		}
	}
}

// showsAutocast reports whether a region's records have some node go from float32 to the region's
// dtype unasked, which proves that they were made with autocast on.
func showsAutocast(region *graph.Block, dtype any) bool {
	return slices.ContainsFunc(region.Nodes, func(n *graph.Node) bool {
		shows := len(n.Blocks) == 0 && len(n.Outputs) == 1 && n.Outputs[0].DType == dtype && n.Arg("dtype") == nil
		n.EachRead(func(v *graph.Value) { shows = shows && (v.Kind == graph.Int || v.DType == tensor.Float32) })
		return shows
	})
}
