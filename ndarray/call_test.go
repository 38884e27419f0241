package ndarray_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func callOne(t *testing.T, m *ndarray.NDManager, op string, args ...any) *ndarray.NDArray {
	t.Helper()
	results, err := m.Call(op, args...)
	require.NoError(t, err)
	require.Len(t, results, 1)
	return results[0].(*ndarray.NDArray)
}

func callErr(m *ndarray.NDManager, op string, args ...any) error {
	_, err := m.Call(op, args...)
	return err
}

func TestCallTakesOverloadsDefaultsAndKeywords(t *testing.T) {
	m := ndtest.NewManager(t)
	a := ndarray.FromSlice(m, []float32{1, 2, 3, 4}, 2, 2)
	ndtest.AssertValues(t, []float32{2, 4, 6, 8}, callOne(t, m, "aten::add.Tensor", a, a), 0)
	ndtest.AssertValues(t, []float32{4, 8, 12, 16}, callOne(t, m, "aten::add", a, a, ndarray.Kw("alpha", 3)), 0)
	ndtest.AssertValues(t, []float32{6, 7, 8, 9}, callOne(t, m, "aten::add", a, 5), 0)
	ndtest.AssertValues(t, []float32{10}, callOne(t, m, "aten::sum", a), 0)
	ndtest.AssertValues(t, []float64{3, 7}, callOne(t, m, "aten::sum", a, 1, ndarray.Kw("dtype", ndarray.Float64)), 0)
	ndtest.AssertValues(t, []float32{0, 1, 1, 2}, callOne(t, m, "aten::div", a, 2, ndarray.Kw("rounding_mode", "floor")), 0)
	ndtest.AssertValues(t, []float32{1, 2, 2, 2}, callOne(t, m, "aten::clamp", a, nil, 2), 0)
	ndtest.AssertValues(t, []float32{4}, callOne(t, m, "aten::max_pool2d", a.Unsqueeze(0), 2), 0)
	ndtest.AssertValues(t, []float32{2, 4}, callOne(t, m, "aten::as_strided", a, []int{2}, []int{2}, 1), 0)
	assert.Equal(t, []int{4, 2}, callOne(t, m, "aten::cat", []*ndarray.NDArray{a, a}).Shape())
}

func TestCallReturnsOneElementForEachResult(t *testing.T) {
	m := ndtest.NewManager(t)
	a := ndarray.FromSlice(m, []float32{3, 1, 2})

	results, err := m.Call("aten::sort", a)
	require.NoError(t, err)
	require.Len(t, results, 2)
	ndtest.AssertValues(t, []int64{1, 2, 0}, results[1].(*ndarray.NDArray), 0)

	results, err = m.Call("aten::split", a, 2)
	require.NoError(t, err)
	require.Len(t, results, 1)
	ndtest.AssertValues(t, []float32{2}, results[0].([]any)[1].(*ndarray.NDArray), 0)

	for op, want := range map[string]any{"aten::dense_dim": int64(1), "aten::is_floating_point": true} {
		results, err = m.Call(op, a)
		require.NoError(t, err)
		assert.Equal(t, []any{want}, results)
	}
	results, err = m.Call("aten::item", a.Max())
	require.NoError(t, err)
	assert.Equal(t, []any{3.0}, results)
}

func TestCallResultsAreDenseAndMaterialised(t *testing.T) {
	m := ndtest.NewManager(t)
	ndtest.AssertValues(t, []float32{1, 0, 0, 1}, callOne(t, m, "aten::to_sparse", m.Eye(ndarray.Float32, 2)), 0)
	conjugate := callOne(t, m, "aten::conj", ndarray.FromSlice(m, []complex64{1 + 2i}))
	assert.Equal(t, []complex64{1 - 2i}, values[complex64](t, conjugate))
	assert.Equal(t, []float32{-2}, values[float32](t, conjugate.Imag()))
}

func TestCallExplainsMistakes(t *testing.T) {
	m := ndtest.NewManager(t)
	a := m.Ones(ndarray.Float32, 2)
	for want, err := range map[string]error{
		"aten::softmax.int(Tensor self, int dim": callErr(m, "aten::softmax", a),
		`argument "dim": expected int`:           callErr(m, "aten::softmax", a, 0.5),
		`unknown keyword "dimm"`:                 callErr(m, "aten::softmax", a, ndarray.Kw("dimm", 0)),
		"did you mean aten::softmax":             callErr(m, "aten::softmx", a, 0),
		"did you mean aten::relu":                callErr(m, "relu", a),
		"did you mean aten::matmul":              callErr(m, "aten::MatMul", a, a),
		"aten::linalg_eigvals":                   callErr(m, "aten::eigvals", a),
		"aten::add.Scalar(":                      callErr(m, "aten::add.Tensr", a, a),
		"LoadOps":                                callErr(m, "mine::scale", a),
		"no such operator":                       callErr(m, strings.Repeat("x", 1<<20)),
		"call_test.go":                           callErr(m, ""),
		"nil or zero-value manager":              callErr(nil, "aten::relu", a),
		"nil or zero-value array":                callErr(m, "aten::relu", (*ndarray.NDArray)(nil)),
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.NotContains(t, callErr(m, "aten::softmax", a).Error(), "out", "a refused overload is offered")
}

func TestCallRefusesWritersAndPrivateOperators(t *testing.T) {
	m := ndtest.NewManager(t)
	a, stat := m.Ones(ndarray.Float32, 2, 2), m.Zeros(ndarray.Float32, 2)
	one := m.Ones(ndarray.Float32, 1)
	for _, err := range []error{
		callErr(m, "aten::add_", a, a),
		callErr(m, "aten::add.out", a, a, ndarray.Kw("out", a)),
		callErr(m, "aten::resize_", a, []int{100}),
		callErr(m, "aten::transpose_", a, 0, 1),
		callErr(m, "aten::squeeze_", a),
		callErr(m, "aten::_foreach_zero_", []any{a}),
		callErr(m, "aten::batch_norm", a, nil, nil, stat, stat, true, 0.5, 1e-5, false),
		callErr(m, "aten::native_batch_norm", a, nil, nil, stat, stat, true, 0.5, 1e-5),
		callErr(m, "aten::instance_norm", a.Unsqueeze(0), nil, nil, stat, stat, true, 0.5, 1e-5, false),
		callErr(m, "aten::batch_norm_update_stats", a, stat, stat, 0.5),
		callErr(m, "aten::cov", one, ndarray.Kw("aweights", one)),
	} {
		assert.ErrorContains(t, err, "writes to")
	}
	assert.ErrorContains(t, callErr(m, "aten::add", a, a, ndarray.Kw("out", a)), `unknown keyword "out"`)
	ndtest.AssertValues(t, []float32{1, 1, 1, 1}, a, 0)
	ndtest.AssertValues(t, []float32{0, 0}, stat, 0)
	ndtest.AssertValues(t, []float32{0, 0, 0, 0}, callOne(t, m, "aten::batch_norm", a, nil, nil, nil, nil, true, 0.5, 1e-5, false), 1e-4)

	for _, op := range []string{
		"aten::_reshape_alias", "aten::_fft_r2c", "aten::sparse_coo_tensor", "aten::embedding_backward",
		"aten::mkldnn_rnn_layer", "inductor::_reinterpret_tensor", "quantized::linear_prepack",
	} {
		assert.ErrorContains(t, callErr(m, op, a), "is refused", op)
	}
	ndtest.AssertValues(t, []float32{0.5, 0.5}, callOne(t, m, "aten::_softmax", stat, 0, false), 0)
}

func TestCallRefusesFilesAndTheNetwork(t *testing.T) {
	m := ndtest.NewManager(t)
	dir := t.TempDir()
	assert.ErrorContains(t, callErr(m, "aten::from_file", filepath.Join(dir, "new"), true, 4), "reads or writes files")
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, entries)
	// Given no arguments, these could not run even if they were let through. Some builds lack them.
	for _, op := range []string{"c10d::barrier", "_c10d_functional::all_reduce"} {
		assert.Regexp(t, "talks to other processes|no such operator", callErr(m, op))
	}
}

func TestCallDrawsFromTheManagersGenerator(t *testing.T) {
	typed, m := root(t, ndarray.WithSeed(3)), root(t, ndarray.WithSeed(3))
	a := m.Ones(ndarray.Float32, 8)
	ndtest.AssertEqual(t, typed.Rand(ndarray.Float32, 8), callOne(t, m, "aten::rand", []int{8}))
	ndtest.AssertEqual(t, typed.RandInt(ndarray.Int64, 5, 999, 8), callOne(t, m, "aten::randint.low", 5, 999, []int{8}))
	ndtest.AssertEqual(t, typed.RandPerm(ndarray.Int64, 8), callOne(t, m, "aten::randperm", 8))
	ndtest.AssertEqual(t, typed.Randn(ndarray.Float32, 8), callOne(t, m, "aten::randn_like", a))
	ndtest.AssertEqual(t, typed.Rand(ndarray.Float32, 8), callOne(t, m, "aten::uniform", a, ndarray.Kw("generator", nil)))

	assert.ErrorContains(t, callErr(m, "aten::dropout", a, 0.5, true), "manager's random numbers")
	ndtest.AssertEqual(t, a, callOne(t, m, "aten::dropout", a, 0.5, false))
}
