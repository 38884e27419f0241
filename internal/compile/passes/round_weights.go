package passes

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/method"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// roundWeights gives each layer that a precision rounds the weight that its levels stand for. The packers see
// through that, and take the levels. A weight that was stored rounded becomes the same node, so the passes that
// follow cannot tell which it was.
//
// It returns the rounded form of each weight that the graph then has no other use for.
func roundWeights(g *graph.Graph, asked tensor.Precision) map[*graph.Value]*graph.Rounded {
	f := study(g)
	matrices, tables := f.matrices(g), tablesOf(g)
	var balanced []*graph.Node
	for _, m := range matrices {
		if m.Rounded == nil {
			m.format = m.choose(asked, g.Storable)
		}
		if m.format != "" && !m.convolves() {
			balanced = append(balanced, m.layers...)
		}
	}
	slices.SortFunc(balanced, func(a, b *graph.Node) int { return f.position[a] - f.position[b] })
	balances := f.balances(g, balanced, tables)

	replaced := map[*graph.Value]*graph.Rounded{}
	for _, m := range matrices {
		if m.format != "" {
			m.Rounded = f.round(g, m, balances[m.weight()])
		}
		if m.Rounded == nil {
			continue
		}
		if f.onlyUse(m) {
			replaced[m.source] = m.Rounded
		}
		weight := shaped(g, restore(g, m.Rounded, m.weight()), m.weight())
		for _, n := range slices.Concat(m.layers, m.atLoad) {
			setArg(n, "weight", weight)
		}
	}
	restoreOthers(g)
	if slices.ContainsFunc(matrices, func(m *matrix) bool { return m.atLoad != nil }) {
		orderLoading(g) // Those layers now read what was added after them.
	}
	return replaced
}

// A matrix is a weight, and the layers that read it in one way.
type matrix struct {
	source     *graph.Value
	transposed bool // The layers read a transposition of the source.
	layers     []*graph.Node
	atLoad     []*graph.Node // linear layers that also apply it, once, to constants

	format         tensor.Format // to round it to, or ""
	*graph.Rounded               // nil until it is
}

// weight returns what the layers read. It has their outputs first.
func (m *matrix) weight() *graph.Value { return m.layers[0].Input("weight") }

func (m *matrix) convolves() bool { return convolutionRanks[m.layers[0].Op] > 0 }

func isLookUp(n *graph.Node) bool { return n.Op == "aten::embedding" }

// tablesOf returns the weights in which rows are looked up.
func tablesOf(g *graph.Graph) map[*graph.Value]bool {
	tables := map[*graph.Value]bool{}
	for _, n := range g.Body.Nodes {
		if isLookUp(n) {
			tables[n.Input("weight")] = true
		}
	}
	return tables
}

// matrices lists those that could be rounded, in the order of their first layers.
func (f *facts) matrices(g *graph.Graph) (matrices []*matrix) {
	found := map[*graph.Value]*matrix{}
	for _, n := range g.Body.Nodes {
		weight := n.Input("weight")
		if !f.roundable(n) {
			continue
		}
		if found[weight] == nil {
			found[weight] = f.newMatrix(weight)
			matrices = append(matrices, found[weight])
		}
		found[weight].layers = append(found[weight].layers, n)
	}
	for _, n := range g.Init {
		if n.Op == "aten::linear" && g.Storable && found[n.Input("weight")] != nil {
			m := found[n.Input("weight")]
			m.atLoad = append(m.atLoad, n)
		}
	}
	return matrices
}

func (f *facts) roundable(n *graph.Node) bool {
	if weight := n.Input("weight"); isLookUp(n) {
		size, fixed := byteSize(weight)
		return fixed && size > 0 && isFloat32(weight) && hasRank(weight, 2, 2) && f.constant(weight)
	}
	if c, ok := readConvolution(n); ok {
		_, ok = f.packable(n)
		return ok && c.Groups == 1 && !c.Transposed
	}
	return f.packableLinear(n)
}

func (f *facts) newMatrix(weight *graph.Value) *matrix {
	m := &matrix{source: weight}
	if n := f.producers[weight]; n != nil && n.Op == "aten::transpose.int" && hasRank(weight, 2, 2) && n.Arg("dim0") == int64(0) && n.Arg("dim1") == int64(1) {
		m.source, m.transposed = n.Input("self"), true
	}
	if stored := storedRounded(m.source); stored != nil && stored.Transposed == m.transposed {
		m.Rounded = stored
	}
	return m
}

func storedRounded(v *graph.Value) *graph.Rounded {
	if v.Weight == nil {
		return nil
	}
	return v.Weight.Rounded
}

// choose returns the format to round a matrix to, or "". Tables and convolutions are rounded here only so that
// they can be stored small. A convolution is packed from the floats that its levels stand for.
func (m *matrix) choose(asked tensor.Precision, storable bool) tensor.Format {
	outputs, inputs := channelCount(m.weight(), 0), channelCount(m.weight(), 1)
	isTable := slices.ContainsFunc(m.layers, isLookUp)
	switch {
	case !storable && (isTable || m.convolves()):
		return ""
	case m.convolves():
		return method.StoredFilters(inputs, asked)
	}
	return method.Rounding(outputs, inputs, isTable, asked)
}

// onlyUse reports whether nothing but its layers reads a matrix.
func (f *facts) onlyUse(m *matrix) bool {
	return len(f.uses[m.weight()]) == len(m.layers)+len(m.atLoad) && (!m.transposed || len(f.uses[m.source]) == 1)
}

// round adds the nodes that round a matrix. The balance may be nil.
func (f *facts) round(g *graph.Graph, m *matrix, balance *graph.Value) *graph.Rounded {
	rows := f.unwidened(m.weight())
	outputs, inputs := sidesOf(rows)
	if m.convolves() {
		flattened := &graph.Value{Name: rows.Name + "_rows", DType: rows.DType, Shape: sym.Ints(outputs, inputs)}
		rows = atLoad(g, flattened, "aten::reshape", rows, graph.Ints(outputs, inputs))
	}
	r := roundRows(g, rows, m.format, balance)
	r.Transposed = m.transposed
	return r
}

func roundRows(g *graph.Graph, rows *graph.Value, format tensor.Format, balance *graph.Value) *graph.Rounded {
	outputs, inputs := sidesOf(rows)
	r := &graph.Rounded{
		Format: format, Balance: balance,
		Levels: &graph.Value{Name: rows.Name + "_levels", DType: tensor.Uint8, Shape: sym.Ints(outputs, format.StoredBytes(inputs))},
		Scales: &graph.Value{Name: rows.Name + "_scales", DType: tensor.Float32, Shape: sym.Ints(outputs)},
	}
	both := atLoad(g, &graph.Value{Name: rows.Name + "_rounded", Kind: graph.List}, opRoundWeights, rows, string(format), optional(balance))
	g.Init = append(g.Init, graph.NewNode(graph.OpUnpack, []*graph.Value{r.Levels, r.Scales}, both))
	return r
}

// sidesOf returns the size of a weight's first dimension, and that of all the others together.
func sidesOf(weight *graph.Value) (outputs, inputs int) {
	t := weight.Type()
	return t.Shape[0], t.Row().Len()
}

// optional returns the operand for a value that may be nil.
func optional(v *graph.Value) any {
	if v == nil {
		return nil
	}
	return v
}

// restore returns the floats that stand for a weight, as a matrix with a row for each output.
func restore(g *graph.Graph, r *graph.Rounded, weight *graph.Value) *graph.Value {
	outputs := int(channelCount(r.Levels, 0))
	inputs := weight.Type().Len() / outputs
	rows := &graph.Value{Name: weight.Name, DType: tensor.Float32, Shape: sym.Ints(outputs, inputs), Strides: sym.Ints(inputs, 1)}
	return atLoad(g, rows, opRestoreWeights, r.Levels, r.Scales, string(r.Format), int64(inputs), optional(r.Balance))
}

// shaped returns a matrix in the shape of a weight.
func shaped(g *graph.Graph, rows, weight *graph.Value) *graph.Value {
	if len(weight.Shape) == 2 {
		return rows
	}
	return atLoad(g, like(weight, "restored"), "aten::reshape", rows, graph.Ints(weight.Type().Shape...))
}

// restoreOthers gives floats to whatever else reads a weight that was stored rounded.
func restoreOthers(g *graph.Graph) {
	first, floats := &graph.Graph{}, map[*graph.Value]any{}
	for n := range g.Nodes() {
		n.EachRead(func(v *graph.Value) {
			r := storedRounded(v)
			if r == nil || floats[v] != nil {
				return
			}
			weight := shaped(first, restore(first, r, v), v)
			if r.Transposed {
				weight = atLoad(first, like(v, "restored"), "aten::t", weight)
			}
			floats[v] = weight
		})
	}
	if len(floats) > 0 {
		g.Replace(floats)
		g.Init = append(first.Init, g.Init...)
	}
}

// restoring returns the node that gives a weight from its levels, or nil if it is not rounded.
func (f *facts) restoring(weight *graph.Value) *graph.Node {
	if n := f.producers[weight]; n != nil && n.Op == opRestoreWeights {
		return n
	}
	return nil
}

// rounding returns the node that makes some levels, or nil if they were stored.
func (f *facts) rounding(levels *graph.Value) *graph.Node {
	unpack := f.producers[levels]
	if unpack == nil || unpack.Op != graph.OpUnpack {
		return nil
	}
	if n := f.producers[unpack.Args[0].Value.(*graph.Value)]; n != nil && n.Op == opRoundWeights {
		return n
	}
	return nil
}
