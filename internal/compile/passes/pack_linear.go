package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/method"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// packLinears lays the weights of linear layers out for our kernels, once, at a precision.
func packLinears(g *graph.Graph, precision tensor.Precision) {
	f := study(g)
	tables := map[*graph.Value]bool{}
	for _, n := range g.Body.Nodes {
		if n.Op == "aten::embedding" {
			tables[n.Input("weight")] = true
		}
	}
	layers := map[*graph.Node]tensor.Format{}
	tied := map[*graph.Value]bool{}
	for _, n := range g.Body.Nodes {
		if n.Op != "aten::linear" {
			continue
		}
		shape, ok := f.packable(n)
		if !ok || !f.packableBias(n) && !hasRank(n.Arg("bias"), 1, 1) || len(shape) != 2 || shape[0] < native.VectorLanes/2 && shape[1]*native.VectorLanes*4 > negligibleBytes {
			continue
		}
		// Look-ups in a table that is tied to a layer read its packed weights.
		weight := n.Input("weight")
		switch tied[weight] = tables[weight]; {
		case g.FewRows:
			layers[n] = method.Narrow(shape[1], tied[weight], f.savedAs(weight), precision)
		case tied[weight]:
			layers[n] = tensor.Float32Weights
		default:
			layers[n] = method.Linear(shape[0], shape[1], precision)
		}
	}

	isTied := func(n *graph.Node) bool { return n.Op == "aten::embedding" && tied[n.Input("weight")] }
	keptTwice := f.keptTwice(g, func(n *graph.Node, v *graph.Value) bool {
		_, isLayer := layers[n]
		return (isLayer || isTied(n)) && v != n.Arg("input")
	})
	rounded := slices.DeleteFunc(slices.Clone(g.Body.Nodes), func(n *graph.Node) bool { return !layers[n].Rotates() })
	balances := f.balances(g, rounded, tables)
	packed := map[*graph.Value]*graph.Value{}
	for _, n := range g.Body.Nodes {
		own, isLayer := layers[n]
		if weight := n.Input("weight"); isLayer && (own != tensor.Float32Weights || !keptTwice(weight)) {
			bias, residual := n.Arg("bias"), any(nil)
			if !f.packableBias(n) { // Each call computes it.
				bias, residual = nil, bias
			}
			packed[weight] = packInParts(g, f.unwidened(weight), bias, own, balances[weight])
			become(n, opLinear, n.Arg("input"), packed[weight], residual)
		}
	}
	expand(g, func(n *graph.Node) []*graph.Node {
		if n.Op != "aten::embedding" {
			return []*graph.Node{n}
		}
		table := n.Input("weight")
		if size, _ := byteSize(table); g.FewRows && packed[table] == nil && isFloat32(table) && f.constant(table) && size > partBytes {
			format := method.Narrow(channelCount(table, 1), true, f.savedAs(table), precision)
			if format.Rotates() {
				balances[table] = f.balanceInputs(g, table)
			}
			packed[table] = packInParts(g, f.unwidened(table), nil, format, balances[table])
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

// widenRows leaves a table in 16 bits, and widens only the rows that are looked up.
func widenRows(n *graph.Node, table *graph.Value) []*graph.Node {
	rows := like(n.Outputs[0], "stored")
	rows.DType = table.DType
	lookUp := before(n, rows, "aten::embedding", table, n.Arg("indices"))
	become(n, "aten::to.dtype", rows, n.Outputs[0].DType)
	return []*graph.Node{lookUp, n}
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

// partBytes is about the most of one weight that is in memory before it is packed.
const partBytes = 4 << 20

// packInParts packs a matrix, a few rows at a time if it is read so. Only a rounded format has a balance.
func packInParts(g *graph.Graph, weight *graph.Value, bias any, format tensor.Format, balance *graph.Value) *graph.Value {
	var factors any
	if balance != nil {
		factors = balance
	}
	parts := partsOf(weight)
	packed := atLoad(g, packedValue(weight), opPackLinear, parts[0], bias, string(format), nil, channelCount(weight, 0), nil, g.FewRows, factors)
	for _, part := range parts[1:] {
		packed = atLoad(g, packedValue(weight), opPackMore, packed, part)
	}
	return packed
}

// readsInParts reports whether a matrix is large, and its file lets us read a few rows at a time.
func readsInParts(weight *graph.Value) bool {
	w := weight.Weight
	return w != nil && w.Storage.ReadAt != nil && w.Bytes() > partBytes && slices.Equal(w.Strides, tensor.RowMajor(w.Shape))
}

// partsOf returns all the rows of a matrix in order, in as many weights as it is read in.
func partsOf(weight *graph.Value) []*graph.Value {
	if !readsInParts(weight) {
		return []*graph.Value{weight}
	}
	const panel = 64 // No instruction set packs more columns together.
	var parts []*graph.Value
	w := weight.Weight
	for first, step := 0, max(1, partBytes/w.Row().Bytes()/panel)*panel; first < w.Shape[0]; first += step {
		parts = append(parts, rowsOf(weight, first, min(step, w.Shape[0]-first)))
	}
	return parts
}

// rowsOf returns a weight that reads some rows of a matrix which readsInParts.
func rowsOf(weight *graph.Value, first, count int) *graph.Value {
	w := weight.Weight
	view := tensor.View{Type: w.Row().Stacked(count)}
	return graph.NewWeight(weight.Name, view, &graph.Storage{Size: int64(view.Bytes()), Read: func(dst []byte) error {
		return w.Storage.ReadAt(dst, int64(w.Offset*w.DType.Size()+first*w.Row().Bytes()))
	}})
}
