package plan

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func newManager(t *testing.T) *core.Manager {
	t.Helper()
	e, err := engine.Get()
	require.NoError(t, err)
	m := core.NewManager(gate.Of(e), core.Options{})
	t.Cleanup(m.Close)
	return m
}

// emit appends a node with one output, and returns that.
func emit(nodes *[]*graph.Node, op string, operands ...any) *graph.Value {
	out := &graph.Value{Name: "out"}
	*nodes = append(*nodes, graph.NewNode(op, []*graph.Value{out}, operands...))
	return out
}

// weight returns a vector of n integers that count from 1.
func weight(n int64) *graph.Value {
	read := func(dst []byte) error {
		for i := range n {
			binary.LittleEndian.PutUint64(dst[8*i:], uint64(i+1))
		}
		return nil
	}
	return graph.NewWeight("weight", tensor.View{Type: tensor.Type{DType: tensor.Int64, Shape: []int{int(n)}}}, &graph.Storage{Size: 8 * n, Read: read})
}

func lower(t *testing.T, g *graph.Graph) *Plan {
	t.Helper()
	p, err := Lower(g)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}

func run(t *testing.T, m *core.Manager, p *Plan, inputs ...any) ([]any, error) {
	t.Helper()
	return ops.Invoke(t.Context(), m, p.Target, inputs, new(ops.Pace))
}

func TestScalarsFollowPython(t *testing.T) {
	m := newManager(t)
	type i = int64
	tested := map[string]bool{}
	for _, c := range [][]any{ // the function, its arguments, and its result or error
		{"add", i(2), true, i(3)}, {"add", i(math.MaxInt64), i(1), "overflow"}, {"sub", i(2), 0.5, 1.5},
		{"mul", i(1 << 32), i(1 << 32), "overflow"}, {"neg", i(math.MinInt64), "overflow"},
		{"truediv", i(1), i(4), 0.25}, {"truediv", i(1), i(0), "division by zero"},
		{"floordiv", i(-7), i(2), i(-4)}, {"floordiv", 1.0, 0.1, 9.0}, {"floordiv", i(math.MinInt64), i(-1), "overflow"},
		{"mod", i(-7), i(3), i(2)}, {"mod", 7.5, i(-2), -0.5}, {"mod", i(math.MinInt64), i(-1), i(0)}, {"mod", i(1), i(0), "division by zero"},
		{"pow", i(3), i(5), i(243)}, {"pow", i(2), i(-1), 0.5}, {"pow", i(2), i(64), "overflow"},
		{"lshift", i(3), i(4), i(48)}, {"rshift", i(-5), i(100), i(-1)},
		{"and", true, false, false}, {"or", i(4), i(1), i(5)}, {"xor", true, true, false}, {"not", false, true},
		{"max", i(3), 2.0, 3.0}, {"min", i(3), i(2), i(2)}, {"ite", false, i(1), i(2), i(2)},
		{"eq", i(1), 1.0, true}, {"ne", i(1), i(1), false}, {"lt", i(1), i(1), false},
		{"le", i(1), i(1), true}, {"gt", 1.5, i(1), true}, {"ge", i(0), i(1), false},
		{"trunc", -1.5, i(-1)}, {"trunc", math.NaN(), "overflow"}, {"floor", -1.5, i(-2)}, {"ceil", 1.5, i(2)}, {"round", 2.5, i(2)},
		{"pos", i(2), i(2)}, {"abs", i(-2), i(2)}, {"float", i(2), 2.0}, {"sqrt", i(9), 3.0},
	} {
		op, want := graph.ScalarPrefix+c[0].(string), c[len(c)-1]
		tested[op] = true
		body := &graph.Block{}
		body.Outputs = []any{emit(&body.Nodes, op, c[1:len(c)-1]...)}
		got, err := run(t, m, lower(t, &graph.Graph{Body: body}))
		if text, fails := want.(string); fails {
			assert.ErrorContains(t, err, text, c)
		} else {
			assert.Equal(t, []any{want}, got, c)
		}
	}
	assert.Len(t, tested, len(scalarArity))
}

func TestBindFillsInDefaults(t *testing.T) {
	newManager(t)
	body, x := &graph.Block{}, &graph.Value{}
	emit(&body.Nodes, "aten::conv2d", x, x, nil, int64(2))
	emit(&body.Nodes, "aten::layer_norm", x, graph.Ints(3))
	emit(&body.Nodes, "aten::gelu_", x)
	require.NoError(t, Bind(&graph.Graph{Body: body}))
	assert.Equal(t, graph.Ints(2, 2), body.Nodes[0].Arg("stride"))
	assert.Equal(t, graph.Ints(1, 1), body.Nodes[0].Arg("dilation"))
	assert.InDelta(t, 1e-5, body.Nodes[1].Arg("eps"), 0)
	assert.Equal(t, []graph.Arg{{Name: "self", Value: x, Written: true, Aliased: true}, {Name: "approximate", Value: "none"}}, body.Nodes[2].Args)
}

func TestValuesAndWeightsAreFreedAfterTheirLastUse(t *testing.T) {
	if !testenv.Child(t) { // The peak is the whole process's.
		return
	}
	const length, bytes = 1 << 22, 8 << 22
	m, g := newManager(t), &graph.Graph{Body: &graph.Block{}}
	v := weight(length)
	for range 10 {
		v = emit(&g.Init, "aten::add.Tensor", v, int64(1))
	}
	for range 10 {
		v = emit(&g.Body.Nodes, "aten::add.Tensor", v, int64(1))
	}
	g.Body.Outputs = []any{emit(&g.Body.Nodes, "aten::item", emit(&g.Body.Nodes, "aten::min", v))}
	p := lower(t, g)
	assert.InDelta(t, bytes, native.MemoryInUse().Live, bytes/10)
	assert.InDelta(t, 3*bytes, native.MemoryInUse().Peak, bytes/10, "the stored weight stays until its stage ends")

	got, err := run(t, m, p)
	require.NoError(t, err)
	assert.Equal(t, []any{int64(21)}, got)
	assert.InDelta(t, 3*bytes, native.MemoryInUse().Peak, bytes/10)
}

func TestWeightsAreReadOneLayerAtATime(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	const length, bytes, layers = 1 << 17, 8 << 17, 10
	newManager(t)
	g := &graph.Graph{Body: &graph.Block{}}
	for range layers {
		g.Body.Outputs = append(g.Body.Outputs, emit(&g.Init, "aten::max", weight(length)))
	}
	g.Init = append(g.Init, graph.NewNode("aten::stack", []*graph.Value{{Name: "all"}}, g.Body.Outputs))
	g.Body.Outputs = []any{g.Init[layers].Outputs[0]}
	lower(t, g)
	assert.InDelta(t, bytes, native.MemoryInUse().Peak, bytes/10)
}

func TestWriteThroughAnUndeclaredAliasIsStopped(t *testing.T) {
	delete(passesThrough, "aten::atleast_1d")
	defer func() { passesThrough["aten::atleast_1d"] = true }()
	m, input := newManager(t), &graph.Value{}
	for _, v := range []*graph.Value{input, weight(2)} {
		body := &graph.Block{Inputs: []*graph.Value{input}}
		emit(&body.Nodes, "aten::zero_", emit(&body.Nodes, "aten::atleast_1d", v))
		_, err := run(t, m, lower(t, &graph.Graph{Body: body}), ops.Apply(m, "aten::ones", []int{2}).One())
		assert.ErrorContains(t, err, "undeclared alias")
	}
}

func TestInputAtAnOffsetIsReadAsItsCopy(t *testing.T) {
	m, x := newManager(t), &graph.Value{}
	body := &graph.Block{Inputs: []*graph.Value{x}}
	first := emit(&body.Nodes, "aten::as_strided", x, []any{}, []any{}, int64(0))
	body.Outputs = []any{emit(&body.Nodes, "aten::item", first)}
	tail := ops.Apply(m, "aten::narrow", ops.Apply(m, "aten::arange", 5).One(), 0, 3, 2).One()
	got, err := run(t, m, lower(t, &graph.Graph{Body: body}), tail)
	require.NoError(t, err)
	assert.Equal(t, []any{int64(3)}, got)
}

func TestTimedPlanSharesStateAndTimesEachStep(t *testing.T) {
	m, body := newManager(t), &graph.Block{}
	body.Outputs = []any{emit(&body.Nodes, "aten::item", emit(&body.Nodes, "aten::add_.Tensor", weight(1), int64(1)))}
	p := lower(t, &graph.Graph{Body: body})
	timed, err := p.Timed()
	require.NoError(t, err)
	defer timed.Close()

	_, err = run(t, m, p)
	require.NoError(t, err)
	got, err := run(t, m, timed)
	require.NoError(t, err)
	assert.Equal(t, int64(3), got[0])
	require.Len(t, got[1], len(p.Steps))
	for _, nanoseconds := range got[1].([]any) {
		assert.Positive(t, nanoseconds)
	}
}

func TestValueOutOfScopeIsRefused(t *testing.T) {
	newManager(t)
	_, err := Lower(&graph.Graph{Body: &graph.Block{Outputs: []any{&graph.Value{Name: "lost"}}}})
	assert.ErrorContains(t, err, "%lost is used where it is not defined")
}

func TestWeightsKeepTheirConjugateAndNegativeBits(t *testing.T) {
	m := newManager(t)
	storage := &graph.Storage{Size: 8, Read: func(dst []byte) error {
		_, err := binary.Encode(dst, binary.LittleEndian, []float32{1, 2})
		return err
	}}
	stored := tensor.Type{DType: tensor.Complex64, Shape: []int{1}}
	for want, view := range map[complex128]tensor.View{
		1 + 2i: {Type: stored}, 1 - 2i: {Type: stored, Conj: true}, -1 - 2i: {Type: stored, Neg: true}, -1 + 2i: {Type: stored, Conj: true, Neg: true},
	} {
		body := &graph.Block{}
		item := emit(&body.Nodes, "aten::item", emit(&body.Nodes, "aten::sum", graph.NewWeight("weight", view, storage)))
		body.Outputs = []any{item}
		got, err := run(t, m, lower(t, &graph.Graph{Body: body}))
		require.NoError(t, err)
		assert.Equal(t, []any{want}, got)
	}
}
