package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/method"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// splitRecurrences takes an LSTM or a GRU apart. Each direction of each layer becomes a linear layer
// over the inputs of all steps, and then a recurrence with packed weights.
func splitRecurrences(g *graph.Graph, precision tensor.Precision) {
	f, exposed := study(g), exposedStrides(g, nil)
	expand(g, func(n *graph.Node) []*graph.Node {
		weights := f.recurrentWeights(n)
		if weights == nil || slices.ContainsFunc(n.Outputs, func(v *graph.Value) bool { return exposed[v] }) {
			return []*graph.Node{n}
		}
		var nodes []*graph.Node
		add := func(out *graph.Value, op string, operands ...any) *graph.Value {
			nodes = append(nodes, before(n, out, op, operands...))
			return out
		}
		x, directions := n.Input("input"), len(weights)/int(n.Arg("num_layers").(int64))
		sequence := func(suffix string, width int64) *graph.Value {
			return &graph.Value{Name: n.Name + suffix, DType: tensor.Float32, Shape: append(slices.Clone(x.Shape[:2]), sym.Int(width))}
		}
		states, ok := n.Arg("hx").([]any)
		if !ok {
			states = []any{n.Arg("hx")}
		}
		var sides []any
		lasts := make([][]any, 2) // each direction's last output, and last cell
		for i, w := range weights {
			shape, _ := w.hidden.FixedShape()
			first := make([]any, 2)
			for j, state := range states {
				first[j] = add(&graph.Value{Name: n.Name + "_first"}, "aten::select.int", state, int64(0), int64(i))
			}
			gates := add(sequence("_gates", shape[0]), "aten::linear", x, w.input, w.inputBias)
			packed := atLoad(g, packedValue(w.hidden), opPackLinear, w.hidden, w.hiddenBias, string(method.Linear(shape[0], shape[1], precision)))
			list := add(&graph.Value{Name: n.Name, Kind: graph.List}, opRecurrence, gates, packed, first[0], first[1], n.Arg("batch_first"), i%directions == 1)
			results := []*graph.Value{sequence("_side", shape[1]), {Name: n.Name + "_last"}, {Name: n.Name + "_cell"}}
			nodes = append(nodes, graph.NewNode(graph.OpUnpack, results, list))
			sides, lasts[0], lasts[1] = append(sides, results[0]), append(lasts[0], results[1]), append(lasts[1], results[2])
			if len(sides) == 2 {
				x, sides = add(sequence("_sides", 2*shape[1]), "aten::cat", sides, int64(2)), nil
			} else if directions == 1 {
				x, sides = results[0], nil
			}
		}
		add(n.Outputs[0], "aten::alias", x)
		for j, out := range n.Outputs[1:] {
			add(out, "aten::stack", lasts[j])
		}
		return nodes
	})
}

// direction has the weights of one direction of one layer. The biases may be nil.
type direction struct {
	input, hidden         *graph.Value
	inputBias, hiddenBias any
}

// recurrentWeights returns the weights of an LSTM or a GRU that our kernel can take, or nil.
func (f *facts) recurrentWeights(n *graph.Node) (weights []direction) {
	if n.Op != "aten::lstm.input" && n.Op != "aten::gru.input" || !hasRank(n.Arg("input"), 3, 3) || random(n) && n.Arg("dropout") != 0.0 {
		return nil
	}
	params, _ := n.Arg("params").([]any)
	layers, _ := n.Arg("num_layers").(int64)
	each := map[any]int{false: 2, true: 4}[n.Arg("has_biases")]
	directions := map[any]int{false: 1, true: 2}[n.Arg("bidirectional")]
	// An LSTM with projections has one more weight in each direction.
	if len(params) == 0 || len(params) != each*directions*int(layers) || !f.constant(params...) {
		return nil
	}
	for own := range slices.Chunk(params, each) {
		if !hasRank(own[0], 2, 2) || !hasRank(own[1], 2, 2) {
			return nil
		}
		w := direction{input: own[0].(*graph.Value), hidden: own[1].(*graph.Value)}
		if size, fixed := byteSize(w.hidden); !fixed || size == 0 {
			return nil
		} else if each == 4 {
			w.inputBias, w.hiddenBias = own[2], own[3]
		}
		weights = append(weights, w)
	}
	return weights
}
