package model_test

import (
	"encoding/json"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

type recorded struct {
	Shape         []int
	Input, Output []float32
}

func scriptResults(t testing.TB) map[string]recorded {
	t.Helper()
	data, err := os.ReadFile("testdata/script/results.json")
	require.NoError(t, err)
	var results map[string]recorded
	require.NoError(t, json.Unmarshal(data, &results))
	require.NotEmpty(t, results)
	return results
}

func TestTorchScriptGivesPyTorchsResults(t *testing.T) {
	for name, want := range scriptResults(t) {
		t.Run(name, func(t *testing.T) {
			m := ndtest.NewManager(t)
			x := ndarray.FromSlice(m, want.Input, want.Shape...)
			// The same values, laid out the other way round.
			turned, err := ndarray.ToSlice[float32](x.Transpose(0, 1))
			require.NoError(t, err)
			strided := ndarray.FromSlice(m, turned, x.Transpose(0, 1).Shape()...).Transpose(0, 1)

			for _, net := range []*model.Model{open(t, scriptPath(name)), open(t, scriptPath(name), model.WithoutOptimization())} {
				assert.False(t, net.Signature().Stateful)
				for _, input := range []*ndarray.NDArray{x, x, strided} {
					out := predict(t, net, m, input)
					if out.Len() > 0 {
						out = out.Index(0)
					}
					ndtest.AssertValues(t, want.Output, out.Array(), 1e-5)
				}
			}
		})
	}
}

func TestPackedLinearLayersAreKeptOnceAndRefuseWhatPyTorchDoes(t *testing.T) {
	balanced(t)
	before := stats(t).NativeBytes
	net := open(t, scriptPath("linears"))
	const parameters, missingBias = 5*32 + 32*32 + 33*16, 32
	assert.LessOrEqual(t, stats(t).NativeBytes-before, int64(4*(parameters+missingBias)))

	m, plain := ndtest.NewManager(t), open(t, scriptPath("linears"), model.WithoutOptimization())
	for want, x := range map[string]*ndarray.NDArray{
		"have the same dtype":  m.Ones(ndarray.Float64, 2, 32),
		"cannot be multiplied": m.Ones(ndarray.Float32, 2, 31),
		"at least 1D":          m.Ones(ndarray.Float32),
	} {
		for _, each := range []*model.Model{net, plain} {
			_, err := each.Invoke(t.Context(), m, "again", x)
			assert.ErrorContains(t, err, want)
		}
	}
	for _, shape := range [][]int{{32}, {0, 32}, {2, 3, 32}} {
		x := m.Randn(ndarray.Float32, shape...)
		got, err := net.Invoke(t.Context(), m, "again", x)
		require.NoError(t, err)
		want, err := plain.Invoke(t.Context(), m, "again", x)
		require.NoError(t, err)
		ndtest.AssertClose(t, want.Array(), got.Array(), 1e-5)
	}
}

func TestNestedInputsAndOutputs(t *testing.T) {
	net, m := open(t, scriptPath("nested")), ndtest.NewManager(t)
	n := func(v int) *ndarray.NDArray { return ndarray.FromSlice(m, []int{v}) }
	named := map[string]*ndarray.NDArray{"a": n(1), "b": n(10)}

	out := predict(t, net, m, []*ndarray.NDArray{n(100), n(200)}, named, []any{n(3), n(4)})
	assert.Equal(t, []string{"z", "a"}, out.Index(0).Keys())
	ndtest.AssertValues(t, []int{618}, out.Index(0).Key("a").Array(), 0)
	ndtest.AssertValues(t, []int{200}, out.Index(1).Index(-1).Array(), 0)
	ndtest.AssertValues(t, []int{4}, out.Index(2).Key("low").Array(), 0)
	value, err := out.Value()
	require.NoError(t, err)
	assert.Equal(t, []any{int64(2), 0.5, true, "héllo", nil}, value.([]any)[3:])
	assert.Same(t, out.Index(0).Key("z").Array(), value.([]any)[0].(map[string]any)["z"])

	require.ErrorContains(t, out.Array().Err(), "a tuple of 8, not a tensor")
	require.ErrorContains(t, out.Index(8).Key("x").Array().Err(), "no item 8")
	require.ErrorContains(t, out.Index(0).Key("y").Array().Err(), `keys ["z" "a"], which has no key "y"`)

	// An empty list is typed from the schema, and an output can be an input.
	again := predict(t, net, m, []any{}, named, out.Index(2))
	ndtest.AssertValues(t, []int{9}, again.Index(0).Key("z").Array(), 0)
	ndtest.AssertValues(t, []int{3}, again.Index(2).Index(0).Array(), 0)
	byField := predict(t, net, m, []any{}, named, map[string]any{"high": n(6), "low": n(5)})
	ndtest.AssertValues(t, []int{6}, byField.Index(2).Key("low").Array(), 0)

	_, err = net.Predict(t.Context(), m, []any{n(1), "two"}, named, out.Index(2))
	require.ErrorContains(t, err, `argument "xs": item 1: expected Tensor, got the string "two"`)
}

func TestKeywordsDefaultsAndOtherMethods(t *testing.T) {
	net, m := open(t, scriptPath("defaults")), ndtest.NewManager(t)
	x := ndarray.FromSlice(m, []float32{1, 2})
	ndtest.AssertValues(t, []float32{2, 4}, predict(t, net, m, x).Array(), 0)
	ndtest.AssertValues(t, []float32{5, 10}, predict(t, net, m, x, ndarray.Kw("k", 5)).Array(), 0)
	ndtest.AssertValues(t, []float32{3, 6}, predict(t, net, m, x, nil, uint8(3)).Array(), 0)
	ndtest.AssertValues(t, []float32{2, 8}, predict(t, net, m, ndarray.Kw("mask", x), ndarray.Kw("x", x)).Array(), 0)

	out, err := net.Invoke(t.Context(), m, "scale", x, 3)
	require.NoError(t, err)
	ndtest.AssertValues(t, []float32{3, 6}, out.Array(), 0)
	for want, v := range map[string]any{"int": 1, "float": 1.0, "list": []int{}} {
		out, _ := net.Invoke(t.Context(), m, "kind", v)
		got, err := out.Value()
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err = net.Invoke(t.Context(), m, "scael", x)
	require.ErrorContains(t, err, `no method "scael"`)

	cyclic := []any{nil}
	cyclic[0] = cyclic
	for want, inputs := range map[string][]any{
		`unknown keyword "maks"; the parameters are (x, mask, k)`: {x, ndarray.Kw("maks", x)},
		`"x" (Tensor) is missing`:                                 {},
		`"x" is given both`:                                       {x, ndarray.Kw("x", x)},
		`"k" is given twice`:                                      {x, ndarray.Kw("k", 1), ndarray.Kw("k", 2)},
		`follows a keyword`:                                       {ndarray.Kw("k", 1), x},
		`at most 3`:                                               {x, x, 1, 1},
		`"k": expected int, got the float64 1.5`:                  {x, nil, 1.5},
		`"x": expected Tensor, got a list of 1`:                   {[]float32{1}},
		`a chan int cannot be passed`:                             {make(chan int)},
		`nested more than`:                                        {cyclic},
		`nil or zero-value array`:                                 {(*ndarray.NDArray)(nil)},
		`aten::reshape`:                                           {x.Reshape(3)},
	} {
		out, err := net.Predict(t.Context(), m, inputs...)
		require.ErrorContains(t, err, want)
		require.ErrorIs(t, out.Array().Err(), err)
	}
}

func TestTorchScriptSignature(t *testing.T) {
	scripted := open(t, scriptPath("defaults")).Signature()
	assert.Equal(t, []model.Spec{
		{Name: "x", Type: "Tensor"}, {Name: "mask", Type: "Optional[Tensor]", Optional: true}, {Name: "k", Type: "int", Optional: true},
	}, scripted.Inputs)
	assert.ElementsMatch(t, []string{"scale", "kind"}, scripted.Methods)

	traced := open(t, scriptPath("mlp")).Signature()
	assert.Equal(t, []model.Spec{{Name: "input", Type: "Tensor", DType: ndarray.Float32, Shape: []int{-1, -1}}}, traced.Inputs)
	assert.Equal(t, []model.Spec{{Name: "output_0", Type: "Tensor"}}, traced.Outputs)
}

func TestAModelTracedInTrainingModeGetsAWarning(t *testing.T) {
	lines := captureLog(t)
	open(t, scriptPath("scripted_in_training"))
	open(t, scriptPath("norm_untracked"))
	require.Empty(t, lines)
	assert.False(t, open(t, scriptPath("traced_in_training")).Signature().Stateful)
	assert.True(t, open(t, scriptPath("norm_in_training")).Signature().Stateful)
	require.Len(t, lines, 2)
	assert.Regexp(t, "training mode.*aten::dropout", <-lines)
	assert.Regexp(t, "training mode.*aten::batch_norm", <-lines)
}

func TestADeviceFixedInTheCodeIsAClearError(t *testing.T) {
	_, err := model.Load(scriptPath("ongpu"))
	require.ErrorContains(t, err, `fixed to the device "cuda:0"`)

	net, m := open(t, scriptPath("maybeongpu")), ndtest.NewManager(t)
	predict(t, net, m, m.Ones(ndarray.Float32, 1), false)
	_, err = net.Predict(t.Context(), m, m.Ones(ndarray.Float32, 1), true)
	require.ErrorContains(t, err, "move the model to the CPU")
}

func TestAFileFromOptimizeForInferenceIsAClearError(t *testing.T) {
	_, err := model.Load(scriptPath("for_inference"))
	require.ErrorContains(t, err, "save the model without torch.jit.optimize_for_inference")
}

func TestInputsAreNeverWritten(t *testing.T) {
	net, m := open(t, scriptPath("concatenates")), ndtest.NewManager(t)
	assert.False(t, net.Signature().Stateful)
	x := ndarray.FromSlice(m, []float32{-1, 2})
	ndtest.AssertValues(t, []float32{1, 0, 2}, predict(t, net, m, x).Array(), 0)
	ndtest.AssertValues(t, []float32{-1, 2}, x, 0)
}

func TestStateIsFoundHoweverItIsWritten(t *testing.T) {
	for _, name := range []string{"throughview", "throughlist", "throughappend", "throughdropout", "throughconstant",
		"throughsharedstorage", "throughwith", "history"} {
		t.Run(name, func(t *testing.T) {
			balanced(t)
			net, m := open(t, scriptPath(name)), ndtest.NewManager(t)
			require.True(t, net.Signature().Stateful)
			one := m.Ones(ndarray.Float32, 1)
			first, second := predict(t, net, m, one), predict(t, net, m, one)
			clone, err := net.Clone()
			require.NoError(t, err)
			third := predict(t, net, m, one)
			require.NoError(t, net.Close())
			fresh := predict(t, clone, m, one)
			require.NoError(t, clone.Close())

			for want, out := range map[float32]model.Output{1: first, 2: second, 3: third} {
				ndtest.AssertValues(t, []float32{want}, out.Array(), 0)
			}
			ndtest.AssertValues(t, []float32{1}, fresh.Array(), 0)
			ndtest.AssertValues(t, []float32{1}, one, 0)
		})
	}
}

func TestWritingToAResultOfTheWeightsIsNotState(t *testing.T) {
	net, m := open(t, scriptPath("overwrites")), ndtest.NewManager(t)
	assert.False(t, net.Signature().Stateful)
	ndtest.AssertValues(t, []float32{4, 1}, predict(t, net, m, ndarray.FromSlice(m, []float32{1, 2})).Array(), 0)
}

func TestAnyUnionAndEnumArguments(t *testing.T) {
	net, m := open(t, scriptPath("kinds")), ndtest.NewManager(t)
	arrays := []*ndarray.NDArray{m.Ones(ndarray.Float32, 1), m.Ones(ndarray.Int64, 2, 2)}
	for _, c := range []struct {
		method      string
		input, want any
	}{
		{"forward", []int{1, 2}, "ints"},
		{"forward", map[string]any{"a": arrays}, "tensors by name"},
		{"forward", []any{1, "two"}, "other"},
		{"forward", []any{}, "other"},
		{"forward", nil, "other"},
		{"either", []int{1}, "ints"},
		{"either", []string{"a"}, "strings"},
		{"either", "mean", "mode"},
		{"sums", "sum", true},
		{"sums", "mean", false},
		{"sums", nil, false},
	} {
		out, _ := net.Invoke(t.Context(), m, c.method, c.input)
		got, err := out.Value()
		require.NoError(t, err)
		assert.Equal(t, c.want, got, "%s(%v)", c.method, c.input)
	}
	_, err := net.Invoke(t.Context(), m, "sums", "max")
	require.ErrorContains(t, err, "Mode has the value max")
}

func TestEachCallerOfAStatefulModelGetsItsOwnRows(t *testing.T) {
	net := open(t, scriptPath("lookup"))
	var wg sync.WaitGroup
	for id := range 8 {
		m := ndtest.NewManager(t)
		wg.Go(func() {
			ids, row := []int{id, id, id, id + 8}, float32(id)
			for range 100 {
				out, _ := net.Predict(t.Context(), m, ndarray.FromSlice(m, ids))
				ndtest.AssertValues(t, []float32{row, row, row, row + 8}, out.Index(0).Array(), 0)
				ndtest.AssertValues(t, ids, out.Index(1).Array(), 0)
			}
		})
	}
	wg.Wait()
}

func TestClonesCountApartAndShareTheirWeights(t *testing.T) {
	shared, m := open(t, scriptPath("counter")), ndtest.NewManager(t)
	x := m.Ones(ndarray.Float32, 1)
	before := stats(t).NativeBytes
	clones := make([]*model.Model, 8)
	for i := range clones {
		var err error
		clones[i], err = shared.Clone()
		require.NoError(t, err)
	}
	assert.Equal(t, before, stats(t).NativeBytes)

	var wg sync.WaitGroup
	for _, clone := range clones {
		wg.Go(func() {
			for range 100 {
				for _, net := range []*model.Model{shared, clone} {
					_, err := net.Predict(t.Context(), m, x)
					assert.NoError(t, err)
				}
			}
		})
	}
	wg.Wait()
	callsSoFar := func(net *model.Model) int64 {
		next, err := predict(t, net, m, x).Value()
		require.NoError(t, err)
		return next.(int64) - 1
	}
	assert.EqualValues(t, 800, callsSoFar(shared))
	for _, clone := range clones {
		assert.EqualValues(t, 100, callsSoFar(clone))
		require.NoError(t, clone.Close())
	}
}
