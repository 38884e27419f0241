package plan

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// parts is a graph as the executor takes it, with no weights left: init makes them from storages.
type parts struct {
	storages  []*graph.Storage
	init      *graph.Block // takes the storages; gives the constants, then the state
	constants []*graph.Value
	state     []any        // the storages that the body writes
	body      *graph.Block // takes the caller's inputs, then the state
}

// separate rewrites a bound graph, and returns its parts.
func separate(g *graph.Graph) *parts {
	p := &parts{init: &graph.Block{}, body: g.Body}
	aliases := g.Aliases()
	copyWrittenInputs(g, aliases)

	var fixed, changing []*graph.Node // the nodes that view storages
	memory := map[*graph.Storage]*graph.Value{}
	for _, v := range reads(g.Init, g.Body, func(v *graph.Value) bool { return v.Weight != nil }) {
		storage, written := v.Weight.Storage, aliases.Written(v)
		if memory[storage] == nil {
			loaded := &graph.Value{Name: v.Name + "_storage"}
			p.storages, p.init.Inputs, memory[storage] = append(p.storages, storage), append(p.init.Inputs, loaded), loaded
			if written {
				memory[storage] = &graph.Value{Name: loaded.Name}
				p.state, p.body.Inputs = append(p.state, loaded), append(p.body.Inputs, memory[storage])
			}
		}
		if written {
			changing = append(changing, view(v, memory[storage])...)
		} else {
			fixed = append(fixed, view(v, memory[storage])...)
		}
	}
	g.Init, g.Body.Nodes = append(fixed, g.Init...), append(changing, g.Body.Nodes...)
	p.init.Nodes = g.Init

	made := map[*graph.Value]bool{}
	for _, n := range g.Init {
		for _, v := range n.Outputs {
			made[v] = true
		}
	}
	p.constants = reads(nil, g.Body, func(v *graph.Value) bool { return made[v] })
	for _, v := range p.constants {
		p.init.Outputs = append(p.init.Outputs, v)
	}
	p.init.Outputs = append(p.init.Outputs, p.state...)
	return p
}

// reads returns the values that nodes and block read and that keep accepts, each once, in order.
func reads(nodes []*graph.Node, block *graph.Block, keep func(*graph.Value) bool) []*graph.Value {
	var values []*graph.Value
	seen := map[*graph.Value]bool{}
	visit := func(v *graph.Value) {
		if !seen[v] && keep(v) {
			seen[v], values = true, append(values, v)
		}
	}
	for _, n := range slices.Concat(nodes, block.Nodes) {
		n.EachRead(visit)
	}
	graph.EachValue(block.Outputs, visit)
	return values
}

// view returns the nodes that make a weight from the bytes of its storage.
func view(weight, bytes *graph.Value) []*graph.Node {
	w := weight.Weight
	typed := &graph.Value{Name: weight.Name + "_elements", DType: weight.DType}
	nodes := []*graph.Node{graph.NewNode("aten::view.dtype", []*graph.Value{typed}, bytes, weight.DType)}
	mark := func(op string) {
		marked := &graph.Value{Name: typed.Name, DType: weight.DType}
		nodes, typed = append(nodes, graph.NewNode(op, []*graph.Value{marked}, typed)), marked
	}
	if w.Conj {
		mark("aten::_conj")
	}
	if w.Neg {
		mark("aten::_neg_view")
	}
	return append(nodes, graph.NewNode("aten::as_strided", []*graph.Value{weight}, typed, graph.Ints(w.Shape...), graph.Ints(w.Strides...), int64(w.Offset)))
}

func copyWrittenInputs(g *graph.Graph, aliases *graph.Aliases) {
	var copies []*graph.Node
	for i, v := range g.Body.Inputs {
		if v.Kind == graph.Tensor && aliases.Written(v) {
			g.Body.Inputs[i] = &graph.Value{Name: v.Name}
			copies = append(copies, graph.NewNode("aten::clone", []*graph.Value{v}, g.Body.Inputs[i]))
		}
	}
	g.Body.Nodes = append(copies, g.Body.Nodes...)
}
