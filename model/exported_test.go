package model_test

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// exportedPath names a program that scripts/fixtures/exported.py made.
func exportedPath(name string) string { return filepath.Join("testdata", "exported", name+".pt2") }

// replayBothWays replays a program with the graph passes on and off.
func replayBothWays(t *testing.T, path string, tolerance float64) {
	t.Helper()
	t.Run("optimized", func(t *testing.T) { reference.File(t, path, tolerance) })
	t.Run("plain", func(t *testing.T) { reference.File(t, path, tolerance, model.WithoutOptimization()) })
}

func TestExportedProgramsMatchPython(t *testing.T) {
	paths, err := filepath.Glob(exportedPath("*"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		if name := filepath.Base(path); !strings.HasPrefix(name, "custom") {
			t.Run(name, func(t *testing.T) { replayBothWays(t, path, 1e-5) })
		}
	}
}

// Each folder was written by that PyTorch, with scripts/fixtures/exported_older.py.
func TestProgramsFromOlderPyTorchMatchPython(t *testing.T) {
	for _, version := range []string{"torch2.6", "torch2.7", "torch2.8", "torch2.9"} {
		paths, err := filepath.Glob(exportedPath(version + "/*"))
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			t.Run(version+"/"+filepath.Base(path), func(t *testing.T) { replayBothWays(t, path, 1e-5) })
		}
	}
}

func TestExportedInputsAreCheckedFirst(t *testing.T) {
	m := ndtest.NewManager(t)
	floats := func(shape ...int) *ndarray.NDArray { return m.Zeros(ndarray.Float32, shape...) }
	kw, v := ndarray.Kw, floats(3)
	pair, extra := []*ndarray.NDArray{v, v}, map[string]any{"a": v, "b": v}
	for _, c := range []struct {
		program string
		inputs  []any
		want    string
	}{
		{"mlp", nil, `input "input" is missing`},
		{"mlp", []any{v, v}, "expected 1 inputs (input), got 2"},
		{"mlp", []any{kw("x", v)}, `unknown input "x"; the program was exported with (input)`},
		{"mlp", []any{v, kw("input", v)}, "both by position and by name"},
		{"mlp", []any{3}, `input "input": expected an array float32[? 4], got the int64 3`},
		{"mlp", []any{m.Zeros(ndarray.Float64, 2, 4)}, "expected an array float32[? 4], got an array float64[2 4]"},
		{"mlp", []any{floats(4)}, "expected an array float32[? 4], got an array float32[4]"},
		{"mlp", []any{floats(2, 5)}, "input.shape[1] is 5 and must be 4"},
		{"mlp", []any{floats(65, 4)}, "input.shape[0] is 65 and must be at most 64"},
		{"related", []any{floats(5), floats(2), floats(2, 4)}, "y.shape[0] is 2 and must be at least 3"},
		{"related", []any{floats(8), floats(4), floats(2, 4)}, "x.shape[0] is 8 and must equal 2 * y.shape[0] + 1, which is 9"},
		{"related", []any{floats(9), floats(4), floats(5, 4)}, "where z.shape[0] < z.shape[1], got z.shape[0] = 5, z.shape[1] = 4"},
		{"related", []any{floats(9), floats(4), floats(4, 4)}, "where z.shape[0] < z.shape[1]"},
		{"sizes", []any{floats(8), 1.5}, `input "k": expected an integer, got the float64 1.5`},
		{"structure", []any{pair[:1], extra, nil, v}, `input "pair": expected a slice of 2, got a list of 1`},
		{"structure", []any{pair, map[string]any{"a": v, "c": v}, nil, v}, `input "extra": expected the keys [a b], got [a c]`},
		{"structure", []any{pair, extra, nil, floats(2)}, "gain.shape[0] is 2 and must equal pair[0].shape[0], which is 3"},
		{"structure", []any{pair, extra, v, v}, `input "mask": expected nil, to which export fixed it`},
		{"structure", []any{pair, extra, kw("gain", v), kw("power", 3)}, `input "power": expected the int64 2`},
	} {
		_, err := open(t, exportedPath(c.program)).Predict(t.Context(), m, c.inputs...)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestExportedInputsGoByNameAndFixedOnesAreOptional(t *testing.T) {
	m := ndtest.NewManager(t)
	c := reference.Cases(t, exportedPath("structure"))[0]
	out, err := open(t, exportedPath("structure")).Predict(t.Context(), m,
		ndarray.Kw("gain", c.Kwargs.Items[0].In(m)), ndarray.Kw("extra", c.Args.Items[1].In(m)), ndarray.Kw("pair", c.Args.Items[0].In(m)))
	require.NoError(t, err)
	c.Want.Match(t, "output", out, 1e-5)
}

func TestExportedFailureNamesTheNodeAndLine(t *testing.T) {
	m := ndtest.NewManager(t)
	ids := ndarray.FromSlice(m, []int64{1, 99})
	_, err := open(t, exportedPath("weights"), model.WithoutOptimization()).Predict(t.Context(), m, ids)
	require.Error(t, err)
	assert.Regexp(t, `node "embedding" \(aten::embedding\) from \w+\.py:\d+: .*given \[5, 3\], \[2\]: index out of range`, err.Error())
	_, err = open(t, exportedPath("weights")).Predict(t.Context(), m, ids)
	require.Error(t, err)
	assert.Regexp(t, `node "embedding" \(\w+::embedding\) from \w+\.py:\d+: .*given .*\[2\]: index out of range`, err.Error())

	_, err = open(t, exportedPath("data_dependent")).Predict(t.Context(), m, m.Ones(ndarray.Float32, 3), ndarray.FromSlice(m, []int64{4}).Reshape())
	assert.ErrorContains(t, err, "Runtime assertion failed")
}

func TestExportedProgramTakesViewsAsInputs(t *testing.T) {
	m := ndtest.NewManager(t)
	net := open(t, exportedPath("in_place"))
	values := []float32{1, -2, 3, -4, 5, -6}
	view := ndarray.FromSlice(m, values, 3, 2).Transpose(0, 1)
	dense := ndarray.FromSlice(m, []float32{1, 3, 5, -2, -4, -6}, 2, 3)
	want, err := net.Predict(t.Context(), m, dense, dense)
	require.NoError(t, err)
	got, err := net.Predict(t.Context(), m, view, view)
	require.NoError(t, err)
	for i := range want.Len() {
		ndtest.AssertEqual(t, want.Index(i).Array(), got.Index(i).Array())
	}
	ndtest.AssertValues(t, values, view.Transpose(0, 1), 0)
}

// assertCountsAlone checks a model whose first output counts its calls, and which takes two floats.
func assertCountsAlone(t *testing.T, path string) {
	t.Helper()
	m := ndtest.NewManager(t)
	net, x := open(t, path), m.Ones(ndarray.Float32, 2)
	count := func(net *model.Model) *ndarray.NDArray {
		out, err := net.Predict(t.Context(), m, x)
		assert.NoError(t, err)
		return out.Index(0).Array().To(ndarray.Int64)
	}
	first := count(net)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 100 {
				count(net)
			}
		})
	}
	group.Wait()
	ndtest.AssertValues(t, []int64{802}, count(net), 0)
	ndtest.AssertValues(t, []int64{1}, first, 0)

	clone, err := net.Clone()
	require.NoError(t, err)
	ndtest.AssertValues(t, []int64{1}, count(clone), 0)
	ndtest.AssertValues(t, []int64{803}, count(net), 0)
	require.NoError(t, net.Close())
	ndtest.AssertValues(t, []int64{2}, count(clone), 0)
	require.NoError(t, clone.Close())
}

func TestExportedStateTakesTurnsAndClonesStartAfresh(t *testing.T) {
	assertCountsAlone(t, exportedPath("counter"))
	assertCountsAlone(t, exportedPath("counter_decomposed"))
}

// assertServesManyCallers replays a stateless model's calls from many goroutines at once.
func assertServesManyCallers(t *testing.T, path string) {
	t.Helper()
	net, cases := open(t, path), reference.Cases(t, path)
	var group sync.WaitGroup
	for i := range 32 {
		group.Go(func() {
			m, c := ndtest.NewManager(t), cases[i%len(cases)]
			for range 10 {
				out, err := net.Predict(t.Context(), m, c.Inputs(m)...)
				if assert.NoError(t, err) {
					c.Want.Match(t, "output", out, 1e-5)
				}
			}
		})
	}
	group.Wait()
}

func TestExportedProgramServesManyCallers(t *testing.T) {
	for _, name := range []string{"control", "in_place", "wrappers"} {
		assertServesManyCallers(t, exportedPath(name))
	}
}

func TestExportedLoopStopsWhenCancelled(t *testing.T) {
	m := ndtest.NewManager(t)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	steps := ndarray.FromSlice(m, []int64{1 << 60}).Reshape()
	_, err := open(t, exportedPath("control")).Predict(ctx, m, m.Ones(ndarray.Float32, 2, 3), steps)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestExportedProgramsGiveBackTheirMemory(t *testing.T) {
	balanced(t)
	for _, name := range []string{"mlp", "weights", "counter", "control", "scans"} {
		t.Run(name, func(t *testing.T) { reference.File(t, exportedPath(name), 1e-5) })
	}
}

func BenchmarkExportedPredict(b *testing.B) {
	m := ndtest.NewManager(b)
	net, x := open(b, exportedPath("mlp")), m.Ones(ndarray.Float32, 1, 4)
	b.ReportAllocs()
	for b.Loop() {
		out, err := net.Predict(context.Background(), m, x)
		if err != nil {
			b.Fatal(err)
		}
		_ = out.Array().Close()
	}
}
