package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// balances returns the balance for the weights of each of some linear layers that are to be rounded. Those that read
// one input share theirs, so that the input is rounded once. A table has its own, whatever reads it.
func (f *facts) balances(g *graph.Graph, layers []*graph.Node, tables map[*graph.Value]bool) map[*graph.Value]*graph.Value {
	var inputs []*graph.Value
	readers, seen := map[*graph.Value][]*graph.Value{}, map[*graph.Value]bool{}
	for _, n := range layers {
		input, weight := n.Input("input"), n.Input("weight")
		if seen[weight] {
			continue
		}
		seen[weight] = true
		if tables[weight] {
			input = weight
		}
		if readers[input] == nil {
			inputs = append(inputs, input)
		}
		readers[input] = append(readers[input], weight)
	}
	found := map[*graph.Value]*graph.Value{}
	for _, input := range inputs {
		for weights := range slices.Chunk(readers[input], mostMerged) {
			balance := f.balanceInputs(g, weights...)
			for _, weight := range weights {
				found[weight] = balance
			}
		}
	}
	return found
}

// balanceInputs finds at load a factor for each input of some matrices, which shrinks the inputs that their weights
// show to be huge. cgo/kernels/weights/balance.h says how.
func (f *facts) balanceInputs(g *graph.Graph, weights ...*graph.Value) *graph.Value {
	var surveys []any
	for _, weight := range weights {
		var survey any
		for _, rows := range surveyedRows(g, f.unwidened(weight)) {
			survey = atLoad(g, &graph.Value{Name: weight.Name + "_survey", DType: tensor.Float32}, opSurveyInputs, rows, survey)
		}
		surveys = append(surveys, survey)
	}
	balance := &graph.Value{Name: weights[0].Name + "_balance", DType: tensor.Float32, Shape: weights[0].Shape[1:]}
	return atLoad(g, balance, opBalanceInputs, surveys)
}

// surveyedRows returns the rows of a matrix that its balance is found from. A few stretches show how its weights vary.
// A layer that narrows is read whole, because it is there that single weights make a network's huge features.
func surveyedRows(g *graph.Graph, weight *graph.Value) []*graph.Value {
	const stretches, length = 4, 128
	outputs, inputs := channelCount(weight, 0), channelCount(weight, 1)
	if outputs < inputs || outputs <= stretches*length {
		return []*graph.Value{weight}
	}
	var rows []*graph.Value
	for i := range int64(stretches) {
		middle := outputs * (2*i + 1) / (2 * stretches)
		first := middle - length/2
		if readsInParts(weight) {
			rows = append(rows, rowsOf(weight, int(first), length))
			continue
		}
		slice := &graph.Value{Name: weight.Name + "_surveyed", DType: weight.DType, Shape: sym.Ints(length, int(inputs))}
		rows = append(rows, atLoad(g, slice, "aten::slice.Tensor", weight, int64(0), first, first+length))
	}
	return rows
}
