package plan

import (
	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// parts is a graph as the executor takes it, with no weights left: g.Init makes them from storages.
type parts struct {
	storages map[*graph.Value]*graph.Storage // by the value that stands for their bytes
	state    []*graph.Value                  // the storages that the body writes, and takes after the caller's inputs
}

// separate rewrites a bound graph, and returns its parts. A weight is made just before it is needed.
func separate(g *graph.Graph) *parts {
	p := &parts{storages: map[*graph.Value]*graph.Storage{}}
	aliases := g.Aliases()
	copyWrittenInputs(g, aliases)

	var fixed, changing []*graph.Node
	memory, viewed := map[*graph.Storage]*graph.Value{}, map[*graph.Value]bool{}
	need := func(v *graph.Value) {
		if v.Weight == nil || viewed[v] {
			return
		}
		viewed[v] = true
		storage, written := v.Weight.Storage, aliases.Written(v)
		if memory[storage] == nil {
			loaded := &graph.Value{Name: v.Name + "_storage"}
			p.storages[loaded], memory[storage] = storage, loaded
			if written {
				memory[storage] = &graph.Value{Name: loaded.Name}
				p.state, g.Body.Inputs = append(p.state, loaded), append(g.Body.Inputs, memory[storage])
			}
		}
		if written {
			changing = append(changing, view(v, memory[storage])...)
		} else {
			fixed = append(fixed, view(v, memory[storage])...)
		}
	}
	for _, n := range g.Init {
		n.EachRead(need)
		fixed = append(fixed, n)
	}
	eachRead(g.Body, need)
	g.Init, g.Body.Nodes = fixed, append(changing, g.Body.Nodes...)
	return p
}

func eachRead(b *graph.Block, visit func(*graph.Value)) {
	for _, n := range b.Nodes {
		n.EachRead(visit)
	}
	graph.EachValue(b.Outputs, visit)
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
