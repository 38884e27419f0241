package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// The most that the kernel takes in one formula.
const mostInputs, mostSteps = 8, 16

// A step is one elementwise operator. Each operand is a tensor or a number.
type step struct {
	name        string
	left, right any
	low, high   float64
	out         *graph.Value
}

// fuseFormulas joins elementwise operators into formulas, each of which makes one pass over memory.
// A formula takes in one whose result has its own shape and that nothing else reads.
func fuseFormulas(g *graph.Graph) {
	f, exposed := study(g), exposedStrides(g, nil)
	formulas := map[*graph.Value][]step{}
	joined := map[*graph.Node]bool{}
	for _, n := range g.Body.Nodes {
		last, ok := stepOf(n)
		if !ok || exposed[last.out] {
			continue
		}
		steps := []step{last}
		n.EachRead(func(v *graph.Value) {
			source := f.producers[v]
			alone := !slices.ContainsFunc(f.uses[v], func(user *graph.Node) bool { return user != n })
			if formulas[v] == nil || joined[source] || !alone || !alike(v, last.out) || f.touchesWritten(source) {
				return
			}
			if longer := slices.Concat(formulas[v], steps); len(longer) <= mostSteps && len(inputsOf(longer)) <= mostInputs {
				steps, joined[source] = longer, true
			}
		})
		formulas[last.out] = steps
	}
	remove(g, func(n *graph.Node) bool {
		if !joined[n] && len(n.Outputs) == 1 && formulas[n.Outputs[0]] != nil {
			becomeFormula(n, formulas[n.Outputs[0]])
		}
		return joined[n]
	})
}

func stepOf(n *graph.Node) (s step, ok bool) {
	if s.name, s.left, s.right = arithmetic(n); s.name == "" {
		s.name, s.low, s.high = activation(n)
		s.left, s.right = n.Arg("self"), n.Arg("self")
	}
	if s.name == "" || !hasRank(n.Outputs[0], 0, mostDimensions) {
		return s, false
	}
	s.out = n.Outputs[0]
	return s, true
}

// inputsOf returns the tensors that steps read and do not make. Those of the result's shape come first.
func inputsOf(steps []step) []any {
	var whole, broadcast []any
	seen := map[*graph.Value]bool{}
	for _, s := range steps {
		graph.EachValue([]any{s.left, s.right}, func(v *graph.Value) {
			if !seen[v] && alike(v, s.out) {
				whole = append(whole, v)
			} else if !seen[v] {
				broadcast = append(broadcast, v)
			}
			seen[v] = true
		})
		seen[s.out] = true
	}
	return append(whole, broadcast...)
}

func becomeFormula(n *graph.Node, steps []step) {
	inputs := inputsOf(steps)
	numbered := slices.Clone(inputs)
	var names, operands, numbers []any
	for _, s := range steps {
		for _, operand := range []any{s.left, s.right} {
			if literal, ok := number(operand); ok {
				s.low = literal
			}
			operands = append(operands, int64(slices.Index(numbered, operand))) // It is -1 for a number.
		}
		names, numbers, numbered = append(names, s.name), append(numbers, s.low, s.high), append(numbered, s.out)
	}
	become(n, opFormula, inputs[0], inputs[1:], names, operands, numbers)
}
