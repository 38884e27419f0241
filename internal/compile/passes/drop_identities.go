package passes

import "github.com/ndtorch/ndtorch/internal/compile/graph"

var dropouts = atenSet(`dropout alpha_dropout feature_dropout feature_alpha_dropout
	dropout_ alpha_dropout_ feature_dropout_ feature_alpha_dropout_`)

// dropIdentities removes the operators that return their argument: dropout outside training,
// conversions to the same dtype, and what only autograd cares about.
func dropIdentities(g *graph.Graph) {
	aliases := g.Aliases()
	with := map[*graph.Value]any{}
	remove(g, func(n *graph.Node) bool {
		if !isIdentity(n, aliases) {
			return false
		}
		with[n.Outputs[0]] = n.Args[0].Value
		return true
	})
	g.Replace(with)
}

func isIdentity(n *graph.Node, aliases *graph.Aliases) bool {
	if len(n.Outputs) != 1 || len(n.Args) == 0 {
		return false
	}
	in, ok := n.Args[0].Value.(*graph.Value)
	if !ok || in.Kind != graph.Tensor {
		return false
	}
	switch name(n) {
	case "aten::detach_":
		return true
	case "aten::detach", "aten::alias":
		return !aliases.Written(in) // An operator such as transpose_ would change just one of the two.
	case "aten::to", "aten::type_as":
		layout := n.Arg("layout")
		return alike(in, n.Outputs[0]) && (n.Op == "aten::type_as" || n.Arg("copy") == false) &&
			n.Arg("memory_format") == nil && (layout == nil || layout == graph.Strided)
	}
	return dropouts[n.Op] && n.Arg("train") == false
}
