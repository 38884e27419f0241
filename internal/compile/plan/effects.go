package plan

import (
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/native"
)

// passesThrough has the operators that may return an argument, or a view of it, though their
// schemas do not say so. The executor stops a write through any that is not listed.
var passesThrough = func() map[string]bool {
	set := map[string]bool{}
	for name := range strings.FieldsSeq(`
		dropout alpha_dropout feature_dropout feature_alpha_dropout
		atleast_1d atleast_2d atleast_3d broadcast_tensors cartesian_prod meshgrid einsum
		type_as to_dense conj_physical sum_to_size diff histogramdd lift data set_
		_unsafe_view unsafe_chunk unsafe_split unsafe_split_with_sizes`) {
		set["aten::"+name] = true
	}
	return set
}()

// updatesStatistics has the operators that write running_mean and running_var, though their schemas
// do not say so, and the argument that makes them.
var updatesStatistics = map[string]string{
	"aten::batch_norm":              "training",
	"aten::native_batch_norm":       "training",
	"aten::_batch_norm_impl_index":  "training",
	"aten::instance_norm":           "use_input_stats",
	"aten::batch_norm_update_stats": "",
}

// markEffects says which arguments a bound node writes, and which its outputs may share memory with.
func markEffects(n *graph.Node, op *native.Operator) {
	flag, updates := updatesStatistics[op.Name]
	updates = updates && n.Arg(flag) != false
	for i := range n.Args {
		arg, p := &n.Args[i], &op.Parameters[i]
		arg.Written = p.Written || updates && strings.HasPrefix(p.Name, "running_")
		arg.Aliased = (p.Aliased || passesThrough[op.Name]) && !copies(n, op, arg)
	}
}

// copies reports whether an operator that can return its argument is known not to here.
func copies(n *graph.Node, op *native.Operator, arg *graph.Arg) bool {
	switch op.Name {
	case "aten::to", "aten::type_as":
		from, to := n.Input("self"), n.Outputs[0]
		return arg.Name != "self" || from != nil && from.Shape != nil && to.Shape != nil && from.DType != 0 && to.DType != 0 && from.DType != to.DType
	case "aten::einsum":
		operands, _ := arg.Value.([]any)
		return len(operands) > 1
	case "aten::diff":
		order, fixed := n.Arg("n").(int64)
		return fixed && order > 0
	}
	return false
}
