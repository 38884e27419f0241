package graph

import "iter"

// Nodes yields every node: those of Init, then those of Body, each before the nodes nested in it.
func (g *Graph) Nodes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		_ = walk(g.Init, yield) && walk(g.Body.Nodes, yield)
	}
}

func walk(nodes []*Node, yield func(*Node) bool) bool {
	for _, n := range nodes {
		if !yield(n) {
			return false
		}
		for _, b := range n.Blocks {
			if !walk(b.Nodes, yield) {
				return false
			}
		}
	}
	return true
}

// Blocks returns Body and every nested block, outer ones first.
func (g *Graph) Blocks() []*Block {
	blocks := []*Block{g.Body}
	for n := range g.Nodes() {
		blocks = append(blocks, n.Blocks...)
	}
	return blocks
}

// EachValue calls visit for each value in an operand.
func EachValue(operand any, visit func(*Value)) {
	switch operand := operand.(type) {
	case *Value:
		visit(operand)
	case []any:
		for _, item := range operand {
			EachValue(item, visit)
		}
	}
}

// MapValues returns a copy of an operand in which each value has become what with returns for it.
func MapValues(operand any, with func(*Value) any) any {
	switch operand := operand.(type) {
	case *Value:
		return with(operand)
	case []any:
		list := make([]any, len(operand))
		for i, item := range operand {
			list[i] = MapValues(item, with)
		}
		return list
	}
	return operand
}

// EachRead calls visit for each value that the node reads, in its arguments or its blocks.
func (n *Node) EachRead(visit func(*Value)) {
	for _, arg := range n.Args {
		EachValue(arg.Value, visit)
	}
	for _, b := range n.Blocks {
		for _, inner := range b.Nodes {
			inner.EachRead(visit)
		}
		EachValue(b.Outputs, visit)
	}
}

// Uses returns the nodes that have each value as an argument, once for each time that they do.
// A use as a block's output is a nil node.
func (g *Graph) Uses() map[*Value][]*Node {
	uses := map[*Value][]*Node{}
	for n := range g.Nodes() {
		for _, arg := range n.Args {
			EachValue(arg.Value, func(v *Value) { uses[v] = append(uses[v], n) })
		}
	}
	for _, b := range g.Blocks() {
		EachValue(b.Outputs, func(v *Value) { uses[v] = append(uses[v], nil) })
	}
	return uses
}

// Producers returns the node that gives each value. Weights and blocks' inputs have none.
func (g *Graph) Producers() map[*Value]*Node {
	producers := map[*Value]*Node{}
	for n := range g.Nodes() {
		for _, v := range n.Outputs {
			producers[v] = n
		}
	}
	return producers
}

// Replace changes each use of a key of with to its operand, which may itself be replaced.
func (g *Graph) Replace(with map[*Value]any) {
	var replace func(operand any) any
	replace = func(operand any) any {
		return MapValues(operand, func(v *Value) any {
			if to, ok := with[v]; ok {
				return replace(to)
			}
			return v
		})
	}
	for n := range g.Nodes() {
		for i := range n.Args {
			n.Args[i].Value = replace(n.Args[i].Value)
		}
	}
	for _, b := range g.Blocks() {
		for i := range b.Outputs {
			b.Outputs[i] = replace(b.Outputs[i])
		}
	}
}
