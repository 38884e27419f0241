package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// relaxCopies keeps the channels last through the operators that only move elements. A cat or a
// reshape among convolutions gives images. A copy that only makes a tensor contiguous is left out
// where a convolution or a reshape follows, since those would copy it again.
func relaxCopies(g *graph.Graph) {
	f, exposed, images := study(g), exposedStrides(g, nil), findLayouts(g)
	for _, n := range g.Body.Nodes {
		if len(n.Outputs) != 1 || !hasRank(n.Outputs[0], 1, mostDimensions) || exposed[n.Outputs[0]] {
			continue
		}
		out := n.Outputs[0]
		isImage := hasRank(out, 3, 4)
		switch {
		case n.Op == "aten::cat" || n.Op == "aten::concat":
			parts, _ := n.Arg("tensors").([]any)
			unfit := func(part any) bool { return !hasRank(part, len(out.Shape), len(out.Shape)) }
			if len(parts) > 0 && !slices.ContainsFunc(parts, unfit) {
				become(n, opCat, parts, n.Arg("dim"), isImage && images.among(n))
			}
		case reshapes[n.Op] && isImage && images.wanted[out] && !f.touchesWritten(n):
			become(n, opReshape, n.Arg("self"), n.Args[1].Value, true)
		case makesContiguous(n) && !f.touchesWritten(n) && f.isMadeHere(n.Input("self")):
			users := f.uses[out]
			if isImage && images.wanted[out] || len(users) == 1 && users[0] != nil && reshapes[users[0].Op] {
				become(n, "aten::alias", n.Arg("self"))
			}
		}
	}
}

// isMadeHere reports whether a tensor's memory is neither the caller's nor the model's.
func (f *facts) isMadeHere(v *graph.Value) bool {
	base, _ := f.memoryOf(v).(*graph.Value)
	_, made := f.position[f.producers[base]]
	return made && !isView(f.producers[base])
}

func makesContiguous(n *graph.Node) bool {
	if format, given := n.Arg("memory_format").(graph.MemoryFormat); given {
		return format == graph.Contiguous && (n.Op == "aten::contiguous" || n.Op == "aten::clone")
	}
	return n.Op == "aten::contiguous"
}

// replaceCopies gives the copies that are left to our kernel, which transposes in vectors. The results
// have the strides that ATen's would.
func replaceCopies(g *graph.Graph) {
	for _, n := range g.Body.Nodes {
		switch {
		case !isFloat32(n.Arg("self")):
		case n.Op == "aten::reshape":
			become(n, opReshape, n.Arg("self"), n.Arg("shape"), false)
		case makesContiguous(n):
			become(n, "ndtorch::"+n.Op[len("aten::"):], n.Arg("self"))
		}
	}
}
