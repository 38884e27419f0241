package model_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// The programs here come from scripts/fixtures/exported_edges.py.

func TestExportedProgramRefusesTheBranchesThatItLacks(t *testing.T) {
	m := ndtest.NewManager(t)
	floats := func(shape ...int) *ndarray.NDArray { return m.Zeros(ndarray.Float32, shape...) }
	integers := func(a, b, n int) []any { return []any{floats(n), a, []int{b}, n} }
	for _, c := range []struct {
		program string
		inputs  []any
		want    string
	}{
		{"integer_branches", integers(1, 7, 3), "where a != 1, got a = 1"},
		{"integer_branches", integers(-1, 7, 3), "a is -1 and must be at least 0"},
		{"integer_branches", integers(5, 3, 3), "where (more.it's if more.it's > 3 else -1 * more.it's) >= 0"},
		{"integer_branches", integers(5, 6, 3), "where more.it's % 2 != 0"},
		{"integer_branches", integers(5, 1<<60+1, 3), "cannot be checked past 2^53"},
		{"integer_branches", integers(5, 7, 1), "n is 1 and must be at least 2"},
		{"size_branches", []any{floats(1, 4)}, "where x.shape[0] > 1, got x.shape[0] = 1"},
		{"size_branches", []any{floats(3, 1)}, "where x.shape[1] // 2 != 0, got x.shape[1] = 1"},
	} {
		_, err := open(t, exportedPath(c.program)).Predict(t.Context(), m, c.inputs...)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestExportedConstantsInsideArgumentsMayBeLeftOut(t *testing.T) {
	m := ndtest.NewManager(t)
	c := reference.Cases(t, exportedPath("constants"))[0]
	kw, x, y := ndarray.Kw, c.Args.Items[0].Items[1].In(m), c.Args.Items[1].Items[1].In(m)
	for _, net := range []*model.Model{open(t, exportedPath("constants")), open(t, exportedPath("constants"), model.WithBatching(4, 0))} {
		for _, inputs := range [][]any{
			{map[string]any{"x": x}, []any{y}},
			{map[string]any{"x": x, "gain": 2}, []any{3, y, nil}},
			{[]any{x}, kw("pair[1]", y)},
			{kw("pair[1]", y), kw("batch.x", x), kw("batch.mode", "fast")},
		} {
			out, err := net.Predict(t.Context(), m, inputs...)
			require.NoError(t, err)
			c.Want.Match(t, "output", out, 1e-5)
		}
	}
	for want, inputs := range map[string][]any{
		`input "batch.gain": expected the float64 2`: {map[string]any{"x": x, "gain": 3.0}, []any{y}},
		`input "batch.x" is missing`:                 {map[string]any{"gain": 2.0}, []any{y}},
		`input "pair": expected a slice of 3`:        {[]any{x}, []any{3, y}},
		`input "pair[1]" is given twice`:             {[]any{x}, []any{y}, kw("pair[1]", y)},
	} {
		_, err := open(t, exportedPath("constants")).Predict(t.Context(), m, inputs...)
		assert.ErrorContains(t, err, want)
	}
}
