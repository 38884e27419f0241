package passes

import (
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/plan"
)

// facts is what a pass knows of a graph, as it was when the pass began.
type facts struct {
	*graph.Aliases
	uses      map[*graph.Value][]*graph.Node
	producers map[*graph.Value]*graph.Node
	position  map[*graph.Node]int // of the outermost block's nodes
	loaded    map[*graph.Value]bool
}

func study(g *graph.Graph) *facts {
	f := &facts{g.Aliases(), g.Uses(), g.Producers(), map[*graph.Node]int{}, map[*graph.Value]bool{}}
	for i, n := range g.Body.Nodes {
		f.position[n] = i
	}
	for _, n := range g.Init {
		f.markLoaded(n)
	}
	return f
}

func (f *facts) markLoaded(n *graph.Node) {
	for _, v := range n.Outputs {
		f.loaded[v] = true
	}
}

// constant reports whether operands are known at load and never change.
func (f *facts) constant(operands ...any) bool {
	all := true
	graph.EachValue(operands, func(v *graph.Value) {
		all = all && (f.loaded[v] || v.Weight != nil) && !f.Written(v)
	})
	return all
}

// touchesWritten reports whether a node reads or gives memory that is written at some time.
func (f *facts) touchesWritten(n *graph.Node) bool {
	written := slices.ContainsFunc(n.Outputs, f.Written)
	n.EachRead(func(v *graph.Value) { written = written || f.Written(v) })
	return written
}

// feeder returns the node in the outermost block that gives v, if v has only one use.
func (f *facts) feeder(v *graph.Value) *graph.Node {
	n := f.producers[v]
	if _, outermost := f.position[n]; !outermost || len(f.uses[v]) != 1 {
		return nil
	}
	return n
}

// packing returns the node that packed a layer's weights, or nil.
func (f *facts) packing(layer *graph.Node) *graph.Node { return f.producers[layer.Input("weights")] }

// atenSet returns the set of the ATen operators that are named, without overloads.
func atenSet(names string) map[string]bool {
	set := map[string]bool{}
	for name := range strings.FieldsSeq(names) {
		set["aten::"+name] = true
	}
	return set
}

// name returns a node's operator without its overload.
func name(n *graph.Node) string {
	name, _, _ := strings.Cut(n.Op, ".")
	return name
}

// known reports whether we know what a node does. A custom operator may do anything.
func known(n *graph.Node) bool {
	namespace, _, _ := strings.Cut(n.Op, "::")
	return namespace == "aten" || namespace == "ndtorch" || namespace == "scalar" || n.Op == graph.OpUnpack
}

func random(n *graph.Node) bool {
	if n.Builtin() || n.Arg("dropout_p") == 0.0 || n.Arg("train") == false {
		return false
	}
	return plan.Find(n.Op).Random()
}

// pure reports whether a node does nothing but compute its outputs from its arguments.
func pure(n *graph.Node) bool {
	checks := len(n.Outputs) == 0 || strings.Contains(n.Op, "assert") || strings.Contains(n.Op, "constrain")
	return known(n) && !checks && !n.Writes() && !random(n)
}

// isView reports whether a node's outputs may share memory with an argument.
func isView(n *graph.Node) bool {
	return n.Op == graph.OpUnpack || slices.ContainsFunc(n.Args, func(a graph.Arg) bool { return a.Aliased })
}

// number returns a literal that is a real number.
func number(operand any) (float64, bool) {
	switch n := operand.(type) {
	case int64:
		return float64(n), true
	case float64:
		return n, true
	}
	return 0, false
}

// pair returns a literal list of one or two integers as two.
func pair(operand any) (p [2]int64, ok bool) {
	list, _ := operand.([]any)
	if len(list) == 0 || len(list) > 2 {
		return p, false
	}
	first, ok := list[0].(int64)
	last, also := list[len(list)-1].(int64)
	return [2]int64{first, last}, ok && also
}
