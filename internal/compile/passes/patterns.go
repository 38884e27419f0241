package passes

import "github.com/ndtorch/ndtorch/internal/compile/graph"

// A pattern is a call, a float64, or a variable, which stands for the same operand wherever it is.
type (
	call struct {
		op       string
		operands []any // patterns for the first operands
	}
	variable string
	bindings map[variable]any
)

func of(op string, operands ...any) call { return call{"aten::" + op, operands} }
func times(a, b any) call                { return of("mul.Tensor", a, b) }
func plus(a, b any) call                 { return of("add.Tensor", a, b, 1.0) }

// match returns what a pattern's variables stand for in a node, or nil if the node is something else.
func (f *facts) match(pattern call, n *graph.Node) bindings {
	if n.Op != pattern.op {
		return nil
	}
	if bound := (bindings{}); f.matchesNode(pattern, n, bound) {
		return bound
	}
	return nil
}

func (f *facts) matchesNode(pattern call, n *graph.Node, bound bindings) bool {
	if n == nil || n.Op != pattern.op {
		return false
	}
	for i, operand := range pattern.operands {
		if !f.matches(operand, n.Args[i].Value, bound) {
			return false
		}
	}
	return true
}

func (f *facts) matches(pattern, operand any, bound bindings) bool {
	v, _ := operand.(*graph.Value)
	switch pattern := pattern.(type) {
	case call:
		return f.matchesNode(pattern, f.feeder(v), bound)
	case variable:
		first, seen := bound[pattern]
		bound[pattern] = operand
		return (v == nil || !f.Written(v)) && (!seen || v != nil && first == v)
	default:
		n, ok := number(operand)
		return ok && n == pattern
	}
}
