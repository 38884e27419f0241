package graph

import "slices"

// Aliases says which values may share memory, and which memory is written in place.
// It ignores order: a value counts as written even where every write precedes the use in question.
type Aliases struct {
	parent  map[any]any // a union-find forest of *Value and *Storage
	written map[any]bool
}

// Aliases analyses a bound graph. The caller's inputs count as apart from each other, since
// lowering copies any that is written.
func (g *Graph) Aliases() *Aliases {
	a := &Aliases{parent: map[any]any{}, written: map[any]bool{}}
	for n := range g.Nodes() {
		for _, arg := range n.Args {
			if arg.Aliased || n.Op == OpUnpack {
				for _, out := range n.Outputs {
					a.join(out, arg.Value)
				}
			}
		}
		a.joinBlocks(n)
	}
	for n := range g.Nodes() {
		for _, arg := range n.Args {
			if arg.Written {
				EachValue(arg.Value, func(v *Value) { a.written[a.root(v)] = true })
			}
		}
	}
	return a
}

// joinBlocks joins a node's outputs with all that can flow into them through its blocks.
func (a *Aliases) joinBlocks(n *Node) {
	results := n.Blocks
	switch n.Op {
	case OpScan:
		carried, rows := n.Args[0].Value.([]any), n.Args[1].Value.([]any)
		for i, operand := range slices.Concat(carried, rows) {
			a.join(n.Blocks[0].Inputs[i], operand)
		}
		for i := range carried {
			a.join(n.Outputs[i], n.Blocks[0].Inputs[i])
		}
	case OpWhile:
		results = n.Blocks[1:]
		for i, out := range n.Outputs {
			a.join(out, []any{n.Args[i].Value, n.Blocks[0].Inputs[i], n.Blocks[1].Inputs[i]})
		}
	}
	for _, b := range results {
		for i, out := range n.Outputs {
			a.join(out, b.Outputs[i])
		}
	}
}

func (a *Aliases) join(v *Value, operand any) {
	EachValue(operand, func(w *Value) {
		if x, y := a.root(v), a.root(w); x != y && v.holdsTensors() && w.holdsTensors() {
			a.parent[x] = y
		}
	})
}

func (v *Value) holdsTensors() bool { return v.Kind != Int && v.Kind != Float && v.Kind != Bool }

func (a *Aliases) root(v *Value) any {
	var key any = v
	if v.Weight != nil {
		key = v.Weight.Storage
	}
	for {
		parent, ok := a.parent[key]
		if !ok {
			return key
		}
		if grandparent, ok := a.parent[parent]; ok {
			a.parent[key] = grandparent
		}
		key = parent
	}
}

// Written reports whether any node may change v's memory, through v or through an alias.
func (a *Aliases) Written(v *Value) bool { return a.written[a.root(v)] }
