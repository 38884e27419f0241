package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/method"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// packLinears lays the weights of linear layers out for our kernels, once. Those that roundWeights has not
// rounded get the floats that suit a precision.
func packLinears(g *graph.Graph, precision tensor.Precision) {
	f, tables := study(g), tablesOf(g)
	layers := map[*graph.Node]tensor.Format{}
	tied := map[*graph.Value]bool{}
	for _, n := range g.Body.Nodes {
		if !f.packableLinear(n) {
			continue
		}
		// Look-ups in a table that is tied to a layer read its packed weights.
		weight := n.Input("weight")
		tied[weight] = tables[weight]
		switch restoring := f.restoring(weight); {
		case restoring != nil:
			layers[n] = formatOf(restoring)
		case g.FewRows:
			layers[n] = method.Narrow(tied[weight], f.savedAs(weight), precision)
		default:
			layers[n] = method.Floats(tied[weight], precision)
		}
	}

	isTied := func(n *graph.Node) bool { return isLookUp(n) && tied[n.Input("weight")] }
	keptTwice := f.keptTwice(g, func(n *graph.Node, v *graph.Value) bool {
		_, isLayer := layers[n]
		return (isLayer || isTied(n)) && v != n.Arg("input")
	})
	packed := map[*graph.Value]*graph.Value{}
	for _, n := range g.Body.Nodes {
		own, isLayer := layers[n]
		if weight := n.Input("weight"); isLayer && (own != tensor.Float32Weights || !keptTwice(weight)) {
			bias, residual := n.Arg("bias"), any(nil)
			if !f.packableBias(n) { // Each call computes it.
				bias, residual = nil, bias
			}
			packed[weight] = f.pack(g, weight, bias, own)
			become(n, opLinear, n.Arg("input"), packed[weight], residual)
		}
	}
	expand(g, func(n *graph.Node) []*graph.Node {
		if !isLookUp(n) {
			return []*graph.Node{n}
		}
		table := n.Input("weight")
		if restoring := f.restoring(table); restoring != nil && packed[table] == nil {
			return restoreRows(g, n, restoring)
		}
		if size, _ := byteSize(table); g.FewRows && packed[table] == nil && isFloat32(table) && f.constant(table) && size > largestPlainTable {
			packed[table] = f.pack(g, table, nil, method.Narrow(true, f.savedAs(table), precision))
			tied[table] = true
		}
		if tied[table] && packed[table] != nil {
			become(n, opEmbedding, packed[table], n.Arg("indices"))
		} else if stored := f.unwidened(table); stored != table && len(f.uses[table]) == 1 {
			return widenRows(n, stored)
		}
		return []*graph.Node{n}
	})
}

// largestPlainTable is the size up to which a decoder's table is not worth packing.
const largestPlainTable = 4 << 20

// packableLinear reports whether a node is a linear layer that our kernels should take.
func (f *facts) packableLinear(n *graph.Node) bool {
	if n.Op != "aten::linear" {
		return false
	}
	shape, ok := f.packable(n)
	if !ok || len(shape) != 2 || !f.packableBias(n) && !hasRank(n.Arg("bias"), 1, 1) {
		return false
	}
	return shape[0] >= native.VectorLanes/2 || shape[1]*native.VectorLanes*4 <= negligibleBytes
}

func formatOf(n *graph.Node) tensor.Format { return tensor.Format(n.Arg("format").(string)) }

// pack packs a matrix from its stored bytes. The packer rounds as opRoundWeights does, so levels that are not stored are never made apart.
func (f *facts) pack(g *graph.Graph, weight *graph.Value, bias any, format tensor.Format) *graph.Value {
	given := f.unwidened(weight)
	var scales, balance any
	if n := f.restoring(weight); n != nil {
		given, scales, balance = n.Input("levels"), n.Arg("scales"), n.Arg("balance")
		if rounding := f.rounding(given); rounding != nil {
			given, scales = rounding.Input("weight"), nil
		}
	}
	outputs, inputs := channelCount(weight, 0), channelCount(weight, 1)
	return atLoad(g, packedValue(weight), opPackLinear, given, bias, string(format), scales, outputs, inputs, g.FewRows, balance)
}

// restoreRows leaves a table as its levels, and restores only the rows that are looked up.
func restoreRows(g *graph.Graph, n, restoring *graph.Node) []*graph.Node {
	scales := restoring.Input("scales")
	column := like(scales, "column")
	column.Shape = slices.Concat(scales.Shape, sym.Ints(1))
	atLoad(g, column, "aten::unsqueeze", scales, int64(1))

	ownLevels, ownScales := lookUp(n, restoring.Input("levels")), lookUp(n, column)
	become(n, opRestoreWeights, ownLevels.Outputs[0], ownScales.Outputs[0], restoring.Arg("format"), restoring.Arg("inputs"), restoring.Arg("balance"))
	return []*graph.Node{ownLevels, ownScales, n}
}

// widenRows leaves a table in 16 bits, and widens only the rows that are looked up.
func widenRows(n *graph.Node, table *graph.Value) []*graph.Node {
	rows := lookUp(n, table)
	become(n, "aten::to.dtype", rows.Outputs[0], n.Outputs[0].DType)
	return []*graph.Node{rows, n}
}

// lookUp returns a node that takes the same rows as n from another table.
func lookUp(n *graph.Node, table *graph.Value) *graph.Node {
	rows := like(n.Outputs[0], "stored")
	rows.DType = table.DType
	if rank := len(rows.Shape); rank > 0 {
		rows.Shape = slices.Concat(rows.Shape[:rank-1], table.Shape[1:])
	}
	return before(n, rows, "aten::embedding", table, n.Arg("indices"))
}

// savedAs returns the dtype of the weight that a constant views or widens, or else its own.
func (f *facts) savedAs(v *graph.Value) tensor.DType { return f.unwidened(f.baseOf(v)).DType }

// unwidened returns the 16-bit weight that a constant widens, or else the constant. The packer takes either.
func (f *facts) unwidened(v *graph.Value) *graph.Value {
	if n := f.producers[v]; n != nil && n.Op == "aten::to.dtype" && isHalf(n.Input("self")) && n.Input("self").Weight != nil {
		return n.Input("self")
	}
	return v
}

func isHalf(v *graph.Value) bool { return v.DType == tensor.Float16 || v.DType == tensor.BFloat16 }
