package kernels

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/plan"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/ndarray"
)

// call is a graph and its inputs. It runs once, as it was written.
type call struct {
	*build.Builder
	t      *testing.T
	m      *ndarray.NDManager
	inputs []any
	named  map[string]any // arguments to give its last operator
}

func newCall(t *testing.T) *call {
	m, err := ndarray.NewManager()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return &call{Builder: build.New(nil), t: t, m: m}
}

func (c *call) input(dtype tensor.DType, a *ndarray.NDArray) build.Value {
	require.NoError(c.t, a.Err())
	var sizes []build.Size
	for _, n := range a.Shape() {
		sizes = append(sizes, n)
	}
	c.inputs = append(c.inputs, (*core.Array)(a))
	return c.Input(fmt.Sprint("input", len(c.inputs)), dtype, sizes...)
}

func (c *call) rows(numbers []float32, length int) build.Value {
	return c.input(tensor.Float32, ndarray.FromSlice(c.m, numbers, len(numbers)/length, length))
}

func (c *call) ints(numbers []int, shape ...int) build.Value {
	return c.input(tensor.Int64, ndarray.FromSlice(c.m, numbers, shape...))
}

func (c *call) list(arrays []*ndarray.NDArray) build.Value {
	var list []any
	for _, a := range arrays {
		list = append(list, (*core.Array)(a))
	}
	c.inputs = append(c.inputs, list)
	return c.ListInput("list")
}

func (c *call) run(out build.Value) ([]float32, error) {
	g, err := c.Finish(out)
	require.NoError(c.t, err)
	last := g.Body.Nodes[len(g.Body.Nodes)-1]
	for name, value := range c.named {
		last.Args = append(last.Args, graph.Arg{Name: name, Value: value})
	}
	p, err := plan.Lower(g)
	require.NoError(c.t, err)
	defer p.Close()
	results, err := ops.Invoke(c.t.Context(), (*core.Manager)(c.m), p.Target, c.inputs, new(ops.Pace))
	if err != nil {
		return nil, err
	}
	return ndarray.ToSlice[float32]((*ndarray.NDArray)(results[0].(*core.Array)))
}

func (c *call) result(out build.Value) []float32 {
	numbers, err := c.run(out)
	require.NoError(c.t, err)
	return numbers
}

func needKernels(t *testing.T) {
	if chosen(t)[0] == "" {
		t.Skip("this CPU has no kernels")
	}
}

// uniform returns numbers from -1 to 1.
func uniform(r *rand.Rand, count int) []float32 {
	numbers := make([]float32, count)
	for i := range numbers {
		numbers[i] = 2*r.Float32() - 1
	}
	return numbers
}

// requireNear reports only the first difference, and takes a NaN for one.
func requireNear(t *testing.T, want, got []float32, tolerance float64) {
	t.Helper()
	require.Equal(t, len(want), len(got))
	for i := range want {
		if !(math.Abs(float64(want[i]-got[i])) <= tolerance) {
			require.Failf(t, "too far apart", "element %d of %d: want %v, got %v", i, len(want), want[i], got[i])
		}
	}
}
