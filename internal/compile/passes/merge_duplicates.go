package passes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// mergeDuplicates computes once what the graph computes several times, such as a mask that each
// layer derives, or the packing of a weight that layers share. Tied weights become one value.
func mergeDuplicates(g *graph.Graph) {
	f := study(g)
	with := map[*graph.Value]any{}
	weights := map[string]*graph.Value{}
	mergeWeight := func(v *graph.Value) {
		if v.Weight == nil || f.Written(v) {
			return
		}
		key := fmt.Sprintf("%p %v", v.Weight.Storage, v.Weight.View)
		if first := weights[key]; first == nil {
			weights[key] = v
		} else if first != v {
			with[v] = first
		}
	}

	seen := map[string]*graph.Node{}
	duplicate := func(n *graph.Node) bool {
		n.EachRead(mergeWeight)
		if !pure(n) || f.touchesWritten(n) {
			return false
		}
		var key strings.Builder
		fmt.Fprint(&key, n.Op, len(n.Outputs))
		for _, arg := range n.Args {
			writeOperand(&key, arg.Value, with)
		}
		first := seen[key.String()]
		if first == nil {
			seen[key.String()] = n
			return false
		}
		for i, v := range n.Outputs {
			with[v] = first.Outputs[i]
		}
		return true
	}
	g.Init = slices.DeleteFunc(g.Init, duplicate)
	remove(g, duplicate)
	g.Replace(with)
}

func writeOperand(key *strings.Builder, operand any, with map[*graph.Value]any) {
	switch operand := operand.(type) {
	case *graph.Value:
		if first, ok := with[operand]; ok {
			fmt.Fprintf(key, " %p", first)
		} else {
			fmt.Fprintf(key, " %p", operand)
		}
	case []any:
		key.WriteString(" [")
		for _, item := range operand {
			writeOperand(key, item, with)
		}
		key.WriteString(" ]")
	default:
		fmt.Fprintf(key, " %T(%#v)", operand, operand)
	}
}
