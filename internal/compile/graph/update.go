package graph

// Update gives a weight a new value at the end of each call. A call's updates happen at once, and
// after its outputs are taken: neither those nor any new value see an update.
type Update struct {
	Weight *Value
	To     any // an operand
}

// WriteUpdates turns the updates of a bound graph into nodes, which are not bound yet.
func (g *Graph) WriteUpdates() {
	aliases := g.Aliases()
	overwritten := map[any]bool{}
	for _, u := range g.Updates {
		overwritten[aliases.root(u.Weight)] = true
	}
	emit := func(op string, v *Value, operands ...any) *Value {
		out := &Value{Name: v.Name, DType: v.DType, Shape: v.Shape}
		g.Body.Nodes = append(g.Body.Nodes, NewNode(op, []*Value{out}, append([]any{v}, operands...)...))
		return out
	}
	saved := func(v *Value) any {
		if v.Kind == Tensor && overwritten[aliases.root(v)] {
			return emit("aten::clone", v)
		}
		return v
	}
	g.Body.Outputs = MapValues(g.Body.Outputs, saved).([]any)
	for i, u := range g.Updates {
		g.Updates[i].To = MapValues(u.To, saved)
	}
	for _, u := range g.Updates {
		emit("aten::copy_", u.Weight, u.To)
	}
	g.Updates = nil
}
