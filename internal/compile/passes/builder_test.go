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

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/plan"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/ops"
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

// builder makes a graph as export would, running each node to see what it gives.
type builder struct {
	t      *testing.T
	rand   *rand.Rand
	m      *ndarray.NDManager
	body   graph.Block
	inputs []any
	names  int
}

func newBuilder(t *testing.T) *builder {
	t.Helper()
	m, err := ndarray.NewManager()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return &builder{t: t, rand: rand.New(rand.NewPCG(1, 2)), m: m}
}

func (b *builder) seed(seed uint64) { b.rand = rand.New(rand.NewPCG(seed, 0)) }

// needKernels skips a test on a CPU that has no kernels for a precision.
func needKernels(t *testing.T, precision tensor.Precision) {
	t.Helper()
	_, err := engine.Get()
	require.NoError(t, err)
	if !native.HasKernels(precision) {
		t.Skipf("this CPU has no kernels for the precision %q", precision)
	}
}

func exprs(numbers []int) []*sym.Expr {
	list := make([]*sym.Expr, len(numbers))
	for i, n := range numbers {
		list[i] = sym.Int(int64(n))
	}
	return list
}

func shapeOf(v *graph.Value) []int {
	shape := make([]int, len(v.Shape))
	for i, e := range v.Shape {
		n, _ := e.Fixed()
		shape[i] = int(n)
	}
	return shape
}

func elements(shape []int) int {
	count := 1
	for _, n := range shape {
		count *= n
	}
	return count
}

func (b *builder) value(code tensor.DType, shape []int) *graph.Value {
	strides := make([]int, len(shape))
	for i := range shape {
		strides[i] = elements(shape[i+1:])
	}
	b.names++
	return &graph.Value{Name: fmt.Sprint("v", b.names), DType: code, Shape: exprs(shape), Strides: exprs(strides)}
}

func (b *builder) uniform(low, high float64, shape ...int) []float32 {
	data := make([]float32, elements(shape))
	for i := range data {
		data[i] = float32(low + (high-low)*b.rand.Float64())
	}
	return data
}

func (b *builder) inputOf(a *ndarray.NDArray) *graph.Value {
	require.NoError(b.t, a.Err())
	v := b.value((*core.Array)(a).DType(), a.Shape())
	b.body.Inputs, b.inputs = append(b.body.Inputs, v), append(b.inputs, (*core.Array)(a))
	return v
}

func (b *builder) input(shape ...int) *graph.Value {
	return b.inputOf(ndarray.FromSlice(b.m, b.uniform(-2, 2, shape...), shape...))
}

func (b *builder) weightOf(data []float32, shape ...int) *graph.Value {
	v := b.value(tensor.Float32, shape)
	return graph.NewWeight(v.Name, tensor.View{Type: v.Type()}, &graph.Storage{Size: int64(4 * len(data)), Read: func(dst []byte) error {
		_, err := binary.Encode(dst, binary.LittleEndian, data)
		return err
	}})
}

// weight returns weights that keep a layer's outputs about as large as its inputs.
func (b *builder) weight(shape ...int) *graph.Value {
	bound := math.Sqrt(3 / float64(elements(shape[1:])))
	return b.weightOf(b.uniform(-bound, bound, shape...), shape...)
}

// operand lets tests write int and []int.
func operand(v any) any {
	switch v := v.(type) {
	case int:
		return int64(v)
	case []int:
		list := make([]any, len(v))
		for i, n := range v {
			list[i] = int64(n)
		}
		return list
	}
	return v
}

// emit adds a node, without running it.
func (b *builder) emit(op string, outputs []*graph.Value, operands ...any) *graph.Node {
	for i := range operands {
		operands[i] = operand(operands[i])
	}
	if !strings.Contains(op, "::") {
		op = "aten::" + op
	}
	n := graph.NewNode(op, outputs, operands...)
	b.body.Nodes = append(b.body.Nodes, n)
	return n
}

// try adds a node with one output, unless it fails.
func (b *builder) try(op string, operands ...any) (*graph.Value, error) {
	out := b.value(0, nil)
	out.Shape = nil
	b.emit(op, []*graph.Value{out}, operands...)
	results, err := b.run(b.graph(out), 1)
	if err != nil {
		b.body.Nodes = b.body.Nodes[:len(b.body.Nodes)-1]
		return nil, err
	}
	a := (*core.Array)(results[0])
	_, strides, err := native.Strides(a.Handle())
	out.DType, out.Shape, out.Strides = a.DType(), exprs(a.Shape()), exprs(strides)
	a.Close()
	return out, err
}

func (b *builder) op(op string, operands ...any) *graph.Value {
	b.t.Helper()
	out, err := b.try(op, operands...)
	require.NoError(b.t, err)
	return out
}

func (b *builder) linear(x *graph.Value, outputs int) *graph.Value {
	return b.op("linear", x, b.weight(outputs, shapeOf(x)[len(x.Shape)-1]), b.weight(outputs))
}

// conv adds a convolution that keeps the size of the image.
func (b *builder) conv(x *graph.Value, outputs, size int) *graph.Value {
	return b.op("conv2d", x, b.weight(outputs, shapeOf(x)[1], size, size), b.weight(outputs), 1, size/2)
}

func (b *builder) batchNorm(x *graph.Value, training bool) *graph.Value {
	n := shapeOf(x)[1]
	return b.op("batch_norm", x, b.weight(n), b.weight(n), b.weight(n), b.weightOf(b.uniform(0.5, 2, n), n), training, 0.1, 1e-5, false)
}

// graph returns a copy of the nodes so far, for a pass or for lowering to change.
func (b *builder) graph(outputs ...any) *graph.Graph {
	body := b.body
	body.Outputs = outputs
	return &graph.Graph{Body: copyBlock(&body)}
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

// run returns the outputs of some calls in a row.
func (b *builder) run(g *graph.Graph, calls int) ([]*ndarray.NDArray, error) {
	p, err := plan.Lower(g)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	var arrays []*ndarray.NDArray
	for range calls {
		results, err := ops.Invoke(b.t.Context(), (*core.Manager)(b.m), p.Target, b.inputs, new(ops.Pace))
		if err != nil {
			return nil, err
		}
		for _, result := range results {
			arrays = append(arrays, (*ndarray.NDArray)(result.(*core.Array)))
		}
	}
	return arrays, nil
}

func (b *builder) rewritten(passes []pass, outputs ...any) *graph.Graph {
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

// check asserts that passes keep the results of two calls, and returns what each call then runs.
func (b *builder) check(tolerance float64, passes []pass, outputs ...any) string {
	b.t.Helper()
	want, err := b.run(b.graph(outputs...), 2)
	require.NoError(b.t, err)
	g := b.rewritten(passes, outputs...)
	listed, text := listing(g), fmt.Sprintf("before:\n%vafter:\n%v", b.graph(outputs...), g)
	got, err := b.run(g, 2)
	require.NoError(b.t, err, text)
	for i := range want {
		require.Equal(b.t, fmt.Sprint(want[i].DType(), want[i].Shape()), fmt.Sprint(got[i].DType(), got[i].Shape()), text)
		x, y := b.numbers(want[i]), b.numbers(got[i])
		largest := 1.0
		for _, n := range x {
			if size := math.Abs(n); size > largest && !math.IsInf(size, 0) {
				largest = size
			}
		}
		for j := range x {
			if math.IsNaN(x[j]) != math.IsNaN(y[j]) || math.Abs(x[j]-y[j]) > tolerance*largest {
				b.t.Fatalf("output %d, element %d: want %v, got %v\n%s", i, j, x[j], y[j], text)
			}
		}
	}
	return listed
}

// expect asserts that passes keep the results, and leave these operators.
func (b *builder) expect(want string, passes []pass, outputs ...any) {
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
