package ndarray_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/tools/opgen/recording"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// functions are the operators that reflection cannot find by name.
var functions = map[string]any{
	"Cat": ndarray.Cat, "Stack": ndarray.Stack, "Meshgrid": ndarray.Meshgrid, "Where": ndarray.Where,
	"Einsum": ndarray.Einsum, "Complex": ndarray.Complex, "Polar": ndarray.Polar,
}

// tolerances allow for other processors and other builds of libtorch. Any other dtype is exact.
var tolerances = map[ndarray.DType]float64{
	ndarray.BFloat16: 2e-2, ndarray.Float16: 2e-3, ndarray.Float32: 1e-5, ndarray.Complex64: 1e-5,
	ndarray.Float64: 1e-12, ndarray.Complex128: 1e-12,
}

// changedAfter210 are cases that libtorch 2.10 answers otherwise than 2.13 and 2.14: it draws
// other bf16 random numbers from a seed, and has no bf16 trace.
var changedAfter210 = map[string]bool{"Rand/bfloat16": true, "RandLike/bfloat16": true, "Trace/bfloat16": true}

func TestOperatorsMatchPython(t *testing.T) {
	recorded, err := recording.Read(recording.Path)
	require.NoError(t, err)
	require.NotEmpty(t, recorded.Cases)
	eng, err := engine.Get()
	require.NoError(t, err)
	for _, c := range recorded.Cases {
		t.Run(fmt.Sprintf("%s/%s/%s", c.Name, c.DType, c.Form), func(t *testing.T) {
			r := replay{t: t, m: root(t, ndarray.WithSeed(recorded.Seed)), arrays: recorded.Arrays}
			if changedAfter210[c.Name+"/"+c.DType] && eng.TorchVersion() < "2.13" {
				t.Skipf("libtorch %s differs here from the version that was recorded", eng.TorchVersion())
			}
			r.check(c)
		})
	}
}

type replay struct {
	t       *testing.T
	m       *ndarray.NDManager
	arrays  []recording.Array
	strided bool
}

func (r replay) check(c recording.Case) {
	got, err := r.call(c)
	fourier := strings.Contains(c.Name, "FFT") || c.Name == "STFT"
	if c.Fails && fourier && c.Form == "empty" && err == nil {
		// It is MKL that refuses an empty batch. Builds without it return an empty one.
		require.Contains(r.t, got[0].(*ndarray.NDArray).Shape(), 0)
		return
	}
	if c.Fails {
		require.Error(r.t, err, "Python refuses %s", c.Args)
		return
	}
	require.NoError(r.t, err)
	require.Len(r.t, got, len(c.Results))
	for i, result := range got {
		want := r.decode(c.Results[i], reflect.TypeOf(result)).Interface()
		array, ok := result.(*ndarray.NDArray)
		if !ok {
			require.Equal(r.t, want, result)
			continue
		}
		wantArray := want.(*ndarray.NDArray)
		if c.Name == "SVD" { // Each pair of singular vectors may have either sign.
			wantArray, array = wantArray.Abs(), array.Abs()
		}
		ndtest.AssertClose(r.t, wantArray, array, tolerances[wantArray.DType()])
	}
}

// call returns the results, with those in a list spread out.
func (r replay) call(c recording.Case) (results []any, err error) {
	r.strided = c.Form == "strided"
	function := reflect.ValueOf(r.m).MethodByName(c.Name)
	if method, ok := reflect.TypeFor[*ndarray.NDArray]().MethodByName(c.Name); ok {
		function = method.Func
	} else if functions[c.Name] != nil {
		function = reflect.ValueOf(functions[c.Name])
	}
	require.True(r.t, function.IsValid(), "no such function")
	require.Len(r.t, c.Args, function.Type().NumIn())
	args := make([]reflect.Value, len(c.Args))
	for i := range args {
		args[i] = r.decode(c.Args[i], function.Type().In(i))
	}
	call := function.Call
	if function.Type().IsVariadic() {
		call = function.CallSlice
	}
	for _, value := range call(args) {
		switch result := value.Interface().(type) {
		case nil:
		case error:
			err = result
		case *ndarray.NDArray:
			results, err = append(results, result), result.Err()
		case []*ndarray.NDArray:
			for _, a := range result {
				results = append(results, a)
			}
		default:
			results = append(results, result)
		}
	}
	return results, err
}

func parse[T any](t *testing.T, text json.RawMessage) (value T) {
	require.NoError(t, json.Unmarshal(text, &value))
	return value
}

func (r replay) decode(text json.RawMessage, as reflect.Type) reflect.Value {
	value := reflect.New(as).Elem()
	switch as.Kind() {
	case reflect.Pointer:
		if reference := parse[*struct{ Array int }](r.t, text); reference != nil {
			value.Set(reflect.ValueOf(r.array(r.arrays[reference.Array])))
		}
	case reflect.Slice:
		for _, item := range parse[[]json.RawMessage](r.t, text) {
			value = reflect.Append(value, r.decode(item, as.Elem()))
		}
	case reflect.Struct:
		for name, field := range parse[map[string]json.RawMessage](r.t, text) {
			value.FieldByName(name).Set(r.decode(field, value.FieldByName(name).Type()))
		}
	case reflect.Interface:
		value.Set(reflect.ValueOf(r.indexItem(text)))
	default:
		require.NoError(r.t, json.Unmarshal(text, value.Addr().Interface()))
	}
	return value
}

func (r replay) array(recorded recording.Array) *ndarray.NDArray {
	a := ndarray.BuildBytes(r.m, ndarray.DType(recorded.DType), recorded.Shape, func(dst []byte) error {
		require.Equal(r.t, len(dst), copy(dst, recorded.Data))
		return nil
	})
	if r.strided && len(recorded.Shape) > 0 {
		turned := a.Transpose(0, -1)
		a = ndarray.Stack(-1, turned, turned).Select(-1, 0).Transpose(0, -1)
		require.True(r.t, (*core.Array)(a).Len() == 1 || !(*core.Array)(a).Contiguous())
	}
	require.NoError(r.t, a.Err())
	return a
}

func (r replay) indexItem(text json.RawMessage) any {
	switch item := parse[any](r.t, text).(type) {
	case nil:
		return ndarray.NewAxis()
	case string:
		return ndarray.Ellipsis()
	case float64:
		return int(item)
	case []any:
		if _, ok := item[0].(bool); ok {
			return parse[[]bool](r.t, text)
		}
		return parse[[]int](r.t, text)
	}
	bounds := parse[struct{ Span []*int }](r.t, text).Span
	if bounds == nil {
		return r.decode(text, reflect.TypeFor[*ndarray.NDArray]()).Interface()
	}
	span := ndarray.All()
	switch start, end := bounds[0], bounds[1]; {
	case start != nil && end != nil:
		span = ndarray.Range(*start, *end)
	case start != nil:
		span = ndarray.From(*start)
	case end != nil:
		span = ndarray.Until(*end)
	}
	if bounds[2] != nil {
		span = span.Step(*bounds[2])
	}
	return span
}
