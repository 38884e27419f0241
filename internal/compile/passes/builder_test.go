package passes

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/plan"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
)

func TestMain(m *testing.M) {
	// Thousands of tiny graphs would spend their time waking threads.
	if os.Getenv("NDTORCH_INTRA_OP_THREADS") == "" {
		if err := os.Setenv("NDTORCH_INTRA_OP_THREADS", "1"); err != nil {
			panic(err)
		}
	}
	testenv.Main(m)
}

const rounding = 1e-5 // of an array's largest element

type value = build.Value

// builder makes a graph with random weights, and random inputs to run it on.
type builder struct {
	*build.Builder
	t       testing.TB
	rand    *rand.Rand
	m       *ndarray.NDManager
	weights map[string]*graph.Value
	inputs  []*ndarray.NDArray
	terms   float64 // if set, the size of the terms that an output sums; see compare
}

func newBuilder(t testing.TB) *builder {
	t.Helper()
	m, err := ndarray.NewManager()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	weights := map[string]*graph.Value{}
	return &builder{Builder: build.New(weights), t: t, rand: rand.New(rand.NewPCG(1, 2)), m: m, weights: weights}
}

func (b *builder) seed(seed uint64) { b.rand = rand.New(rand.NewPCG(seed, 0)) }

// needKernels skips a test on a CPU that has no kernels for a precision.
func needKernels(t testing.TB, precision tensor.Precision) {
	t.Helper()
	_, err := engine.Get()
	require.NoError(t, err)
	if !native.HasKernels(precision) {
		t.Skipf("this CPU has no kernels for the precision %q", precision)
	}
}

func shapeOf(v value) []int { return v.Type().Shape }

func elements(shape []int) int { return tensor.Type{Shape: shape}.Len() }

func (b *builder) uniform(low, high float64, shape ...int) []float32 {
	data := make([]float32, elements(shape))
	for i := range data {
		data[i] = float32(low + (high-low)*b.rand.Float64())
	}
	return data
}

// inputOf adds an input for a. Its sizes are those of a, unless they are given.
func (b *builder) inputOf(a *ndarray.NDArray, sizes ...build.Size) value {
	require.NoError(b.t, a.Err())
	dtype, ok := tensor.ParseDType(string(a.DType()))
	require.True(b.t, ok)
	for _, n := range a.Shape()[len(sizes):] {
		sizes = append(sizes, n)
	}
	b.inputs = append(b.inputs, a)
	return b.Input(fmt.Sprint("input", len(b.inputs)), dtype, sizes...)
}

func (b *builder) array(shape ...int) *ndarray.NDArray {
	return ndarray.FromSlice(b.m, b.uniform(-2, 2, shape...), shape...)
}

func (b *builder) input(shape ...int) value { return b.inputOf(b.array(shape...)) }

func (b *builder) weightOf(data []float32, shape ...int) value {
	name, view := fmt.Sprint("weight", len(b.weights)), tensor.View{Type: tensor.Type{DType: tensor.Float32, Shape: shape}}
	b.weights[name] = graph.NewWeight(name, view, &graph.Storage{Size: int64(4 * len(data)), Read: func(dst []byte) error {
		_, err := binary.Encode(dst, binary.LittleEndian, data)
		return err
	}})
	return b.Weight(name, shape...)
}

// tied returns another weight with the same memory as w.
func (b *builder) tied(w value) value {
	twin := *w.Value
	twin.Name = fmt.Sprint("weight", len(b.weights))
	b.weights[twin.Name] = &twin
	return b.Weight(twin.Name, shapeOf(w)...)
}

// weight returns weights that keep a layer's outputs about as large as its inputs.
func (b *builder) weight(shape ...int) value {
	bound := math.Sqrt(3 / float64(elements(shape[1:])))
	return b.weightOf(b.uniform(-bound, bound, shape...), shape...)
}

// same calls an operator whose result has the dtype and shape of its first operand.
func (b *builder) same(op string, x value, operands ...any) value {
	return b.Op(op, x.DType, x.Shape, append([]any{x}, operands...)...)
}

// floats calls an operator whose result is float32.
func (b *builder) floats(op string, shape []int, operands ...any) value {
	return b.Op(op, tensor.Float32, sym.Ints(shape...), operands...)
}

// strided reads x in a way that depends on its strides.
func (b *builder) strided(x value) value {
	return b.floats("as_strided", []int{5}, x, []int{5}, []int{3})
}

func (b *builder) transposed(x value) value {
	return b.Op("t", x.DType, []*sym.Expr{x.Size(1), x.Size(0)}, x)
}

func (b *builder) linear(x value, outputs int) value {
	return build.Linear{Weight: b.weight(outputs, shapeOf(x)[len(x.Shape)-1]), Bias: b.weight(outputs)}.Apply(x)
}

// conv adds a convolution that keeps the size of the image.
func (b *builder) conv(x value, outputs, size int) value {
	return build.Conv{Weight: b.weight(outputs, shapeOf(x)[1], size, size), Bias: b.weight(outputs), Padding: []int{size / 2}}.Apply(x)
}

func (b *builder) batchNorm(x value, training bool) value {
	n := shapeOf(x)[1]
	l := build.BatchNorm{Weight: b.weight(n), Bias: b.weight(n), Mean: b.weight(n), Variance: b.weightOf(b.uniform(0.5, 2, n), n), Epsilon: 1e-5}
	if training {
		return b.same("batch_norm", x, l.Weight, l.Bias, l.Mean, l.Variance, true, 0.1, l.Epsilon, false)
	}
	return l.Apply(x)
}

// graph returns a copy of the nodes so far, for a pass or for lowering to change.
func (b *builder) graph(outputs ...value) *graph.Graph {
	b.t.Helper()
	g, err := b.Finish(outputs...)
	require.NoError(b.t, err)
	return &graph.Graph{Init: copyBlock(&graph.Block{Nodes: g.Init}).Nodes, Body: copyBlock(g.Body)}
}

func copyBlock(b *graph.Block) *graph.Block {
	block := &graph.Block{Inputs: slices.Clone(b.Inputs), Outputs: slices.Clone(b.Outputs)}
	for _, n := range b.Nodes {
		node := *n
		node.Args, node.Outputs, node.Blocks = slices.Clone(n.Args), slices.Clone(n.Outputs), nil
		for _, inner := range n.Blocks {
			node.Blocks = append(node.Blocks, copyBlock(inner))
		}
		block.Nodes = append(block.Nodes, &node)
	}
	return block
}

// checkTypes runs the nodes so far, and has libtorch assert the dtype, the shape and any strides
// that the builder gave each result.
func (b *builder) checkTypes() error {
	g, sizes := b.graph(), map[string]*sym.Expr{}
	for i, v := range g.Body.Inputs {
		for dim, size := range v.Shape {
			sizes[size.Name()] = sym.Int(int64(b.inputs[i].Shape()[dim]))
		}
	}
	literal := func(exprs []*sym.Expr) any {
		if exprs == nil {
			return nil
		}
		list := make([]any, len(exprs))
		for i, e := range exprs {
			list[i] = int64(e.Substitute(func(name string) *sym.Expr { return sizes[name] }).Eval(nil))
		}
		return list
	}
	var nodes []*graph.Node
	for _, n := range g.Body.Nodes {
		nodes = append(nodes, n)
		for _, v := range n.Outputs {
			if v.Kind == graph.Tensor && v.Shape != nil {
				check := graph.NewNode("aten::_assert_tensor_metadata", nil, v, literal(v.Shape), literal(v.Strides), v.DType)
				check.Name = "the type of " + v.Name
				nodes = append(nodes, check)
			}
		}
	}
	g.Body.Nodes = nodes
	_, err := b.run(g, 1)
	return err
}

func (b *builder) rewritten(passes []pass, outputs ...value) *graph.Graph {
	b.t.Helper()
	g := b.graph(outputs...)
	require.NoError(b.t, plan.Bind(g))
	require.NoError(b.t, apply(g, passes...))
	return g
}

// listing says what each call of a graph runs.
func listing(g *graph.Graph) string {
	var names []string
	for _, n := range g.Body.Nodes {
		names = append(names, strings.TrimPrefix(name(n), "aten::"))
	}
	return strings.Join(names, " ")
}

// check asserts that the builder's types are right and that passes keep the results of two calls.
// It returns what each call then runs.
func (b *builder) check(tolerance float64, passes []pass, outputs ...value) string {
	b.t.Helper()
	require.NoError(b.t, b.checkTypes(), b.graph(outputs...))
	g := b.rewritten(passes, outputs...)
	listed, text := listing(g), fmt.Sprintf("before:\n%vafter:\n%v", b.graph(outputs...), g)
	require.NoError(b.t, b.compare(tolerance, b.graph(outputs...), g), text)
	return listed
}

// compare returns the first difference between the results of two calls of each graph. The tolerance
// is a fraction of each output's largest finite element, however small that is, or of b.terms.
func (b *builder) compare(tolerance float64, before, after *graph.Graph) error {
	want, err := b.run(before, 2)
	if err != nil {
		return err
	}
	got, err := b.run(after, 2)
	if err != nil {
		return err
	}
	for i := range want {
		if x, y := fmt.Sprint(want[i].DType(), want[i].Shape()), fmt.Sprint(got[i].DType(), got[i].Shape()); x != y {
			return errors.Errorf("output %d: want %s, got %s", i, x, y)
		}
		x, y := b.numbers(want[i]), b.numbers(got[i])
		largest := b.terms
		for _, n := range x {
			if size := math.Abs(n); size > largest && !math.IsInf(size, 0) {
				largest = size
			}
		}
		for j := range x {
			if math.IsNaN(x[j]) != math.IsNaN(y[j]) || math.Abs(x[j]-y[j]) > tolerance*largest {
				return errors.Errorf("output %d, element %d of %d: want %v, got %v, where the largest is %v", i, j, len(x), x[j], y[j], largest)
			}
		}
	}
	return nil
}

// expect asserts that passes keep the results, and leave these operators.
func (b *builder) expect(want string, passes []pass, outputs ...value) {
	b.t.Helper()
	require.Equal(b.t, want, b.check(rounding, passes, outputs...))
}

func (b *builder) numbers(a *ndarray.NDArray) []float64 {
	data, err := ndarray.ToSlice[float64](a.To(ndarray.Float64))
	require.NoError(b.t, err)
	return data
}

func only(passes ...pass) []pass { return passes }

func all(precision tensor.Precision) []pass { return pipeline(program.Options{Precision: precision}) }
