// Package reference is for tests. It repeats the calls that scripts/export/cases.py recorded beside a
// model, and compares the results with Python's.
package reference

import (
	"encoding/json"
	"fmt"
	"math"
	"math/cmplx"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// Case is one call, and what Python returned for it.
type Case struct{ Args, Kwargs, Want Value }

// Value is a Python value.
type Value struct {
	Kind  string // "tensor", "list", "dict", or the name of a scalar's type
	DType ndarray.DType
	Shape []int
	Data  []byte
	Keys  []string
	Items []Value
	Text  string
}

// Cases reads the calls recorded for the model at path.
func Cases(t testing.TB, path string) []Case {
	t.Helper()
	data, err := os.ReadFile(strings.TrimSuffix(path, filepath.Ext(path)) + ".cases.json")
	require.NoError(t, err)
	var cases []Case
	require.NoError(t, json.Unmarshal(data, &cases))
	require.NotEmpty(t, cases)
	return cases
}

// File loads the model at path and replays its calls in order. See [Value.Match] for the tolerance.
func File(t testing.TB, path string, tolerance float64, options ...model.Option) {
	t.Helper()
	net, err := model.Load(path, options...)
	require.NoError(t, err)
	defer net.Close()
	for i, c := range Cases(t, path) {
		m := ndtest.NewManager(t)
		inputs := c.Inputs(m)
		out, err := net.Predict(t.Context(), m, inputs...)
		require.NoError(t, err, "call %d", i)
		c.Want.Match(t, fmt.Sprintf("call %d: output", i), out, tolerance)
		for j, arg := range c.Args.Items {
			if a, ok := inputs[j].(*ndarray.NDArray); ok {
				arg.matchArray(t, fmt.Sprintf("call %d: afterwards, input %d", i, j), a, 0)
			}
		}
	}
}

// Inputs returns the arguments for Predict.
func (c Case) Inputs(m *ndarray.NDManager) []any {
	inputs := c.Args.In(m).([]any)
	for i, name := range c.Kwargs.Keys {
		inputs = append(inputs, ndarray.Kw(name, c.Kwargs.Items[i].In(m)))
	}
	return inputs
}

// In returns the value in Go, with its arrays in m.
func (v Value) In(m *ndarray.NDManager) any {
	switch v.Kind {
	case "tensor":
		return ndarray.BuildBytes(m, v.DType, v.Shape, func(dst []byte) error { copy(dst, v.Data); return nil })
	case "list":
		items := make([]any, len(v.Items))
		for i, item := range v.Items {
			items[i] = item.In(m)
		}
		return items
	case "dict":
		items := map[string]any{}
		for i, key := range v.Keys {
			items[key] = v.Items[i].In(m)
		}
		return items
	case "int":
		if n, err := strconv.ParseInt(v.Text, 10, 64); err == nil {
			return n
		}
		n, _ := strconv.ParseUint(v.Text, 10, 64)
		return n
	case "float":
		f, _ := strconv.ParseFloat(v.Text, 64)
		return f
	case "bool":
		return v.Text == "True"
	case "str":
		return v.Text
	}
	return nil
}

// Match asserts that an output has this structure and these dtypes and shapes, and that each element
// is within tolerance times the largest finite magnitude in its array. Integers must be equal.
func (v Value) Match(t testing.TB, name string, got model.Output, tolerance float64) {
	t.Helper()
	switch v.Kind {
	case "tensor":
		v.matchArray(t, name, got.Array(), tolerance)
	case "list":
		require.Equal(t, len(v.Items), got.Len(), name)
		for i, item := range v.Items {
			item.Match(t, fmt.Sprintf("%s[%d]", name, i), got.Index(i), tolerance)
		}
	case "dict":
		require.ElementsMatch(t, v.Keys, got.Keys(), name)
		for i, key := range v.Keys {
			v.Items[i].Match(t, name+"."+key, got.Key(key), tolerance)
		}
	default:
		value, err := got.Value()
		require.NoError(t, err, name)
		assert.Equal(t, v.In(nil), value, name)
	}
}

func (v Value) matchArray(t testing.TB, name string, got *ndarray.NDArray, tolerance float64) {
	t.Helper()
	require.NoError(t, got.Err(), name)
	require.Equal(t, fmt.Sprint(v.DType, v.Shape), fmt.Sprint(got.DType(), got.Shape()), name)
	if !strings.Contains(string(v.DType), "float") && !strings.HasPrefix(string(v.DType), "complex") {
		tolerance = 0
	}
	m := ndtest.NewManager(t)
	defer m.Close()
	want, err := ndarray.ToSlice[complex128](v.In(m).(*ndarray.NDArray).To(ndarray.Complex128))
	require.NoError(t, err)
	have, err := ndarray.ToSlice[complex128](m.Share(got).To(ndarray.Complex128))
	require.NoError(t, err)
	var largest float64
	for _, x := range want {
		if size := cmplx.Abs(x); size > largest && !math.IsInf(size, 0) {
			largest = size
		}
	}
	for i, x := range want {
		if y := have[i]; x != y && cmplx.IsNaN(x) != cmplx.IsNaN(y) || cmplx.Abs(x-y) > tolerance*largest {
			assert.Failf(t, "differs from Python", "%s, element %d: want %v, got %v (the largest is %g)", name, i, x, y, largest)
			return
		}
	}
}
