package model

import (
	"fmt"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/ndarray"
)

// Output is what a model returned, or a part of that: a tensor, a tuple, list or
// dict, or a plain value. A wrong step gives an Output that carries the error, so
// steps chain. Its arrays belong to the manager that was given to Predict.
type Output struct {
	value any
	err   error
}

// unwrap is the ops.Unwrap for a model's inputs. An Output can be one, such as a decoder's cache.
func unwrap(v any) (any, error) {
	switch v := v.(type) {
	case *ndarray.NDArray:
		return (*core.Array)(v), nil
	case Output:
		return v.value, v.err
	case ndarray.Keyword:
		return ops.Keyword(v), nil
	case ndarray.DType:
		return ops.ParseDType(string(v))
	}
	return v, nil
}

func (o Output) fail(format string, args ...any) Output {
	if o.err != nil {
		return o
	}
	what := ops.Describe(o.value)
	if keys := o.Keys(); keys != nil {
		what += fmt.Sprintf(" with the keys %q", keys)
	}
	return Output{err: errors.Errorf("model: at %s: the output is %s, %s", core.CallSite(), what, fmt.Sprintf(format, args...))}
}

func (o Output) items() []any {
	switch v := o.value.(type) {
	case []any:
		return v
	case native.Tuple:
		return v.Items
	case native.Dict:
		return v.Values
	}
	return nil
}

// Array returns the tensor, or a failed array if the output is something else.
func (o Output) Array() *ndarray.NDArray {
	a, ok := o.value.(*core.Array)
	if !ok {
		a = core.Failed(o.fail("not a tensor; use Index, Key or Value").err)
	}
	return (*ndarray.NDArray)(a)
}

// Len returns the number of items in a tuple, list or dict, and 0 for anything else.
func (o Output) Len() int { return len(o.items()) }

// Index returns an item of a tuple, list or dict. A negative i counts from the end.
func (o Output) Index(i int) Output {
	items := o.items()
	if i < -len(items) || i >= len(items) {
		return o.fail("which has no item %d", i)
	}
	return Output{value: items[(i+len(items))%len(items)]}
}

// Keys returns those of a dict or a named tuple, in the model's order, and nil
// for anything else. A key that is not a string is printed as one.
func (o Output) Keys() []string {
	switch v := o.value.(type) {
	case native.Tuple:
		return slices.Clone(v.Names)
	case native.Dict:
		keys := make([]string, len(v.Keys))
		for i, key := range v.Keys {
			keys[i] = fmt.Sprint(key)
		}
		return keys
	}
	return nil
}

// Key returns an item of a dict or a named tuple.
func (o Output) Key(name string) Output {
	if i := slices.Index(o.Keys(), name); i >= 0 {
		return o.Index(i)
	}
	return o.fail("which has no key %q", name)
}

// Value returns the whole output as Go values: []any for a tuple or a list,
// map[string]any for a dict, *ndarray.NDArray, int64, float64, complex128, bool,
// string or nil.
func (o Output) Value() (any, error) {
	switch v := o.value.(type) {
	case *core.Array:
		return (*ndarray.NDArray)(v), nil
	case native.Dict:
		dict := make(map[string]any, len(v.Keys))
		for i, key := range o.Keys() {
			dict[key], _ = o.Index(i).Value()
		}
		return dict, nil
	case []any, native.Tuple:
		list := make([]any, o.Len())
		for i := range list {
			list[i], _ = o.Index(i).Value()
		}
		return list, nil
	}
	return o.value, o.err
}
