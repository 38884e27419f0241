package ops

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// maxNesting bounds lists and maps inside each other, and so stops at one that holds itself.
const maxNesting = 32

// Keyword is an argument passed by name. Its fields are hidden because ndarray.Keyword has the same ones.
type Keyword struct {
	name  string
	value any
}

// Kw returns a keyword argument.
func Kw(name string, value any) Keyword { return Keyword{name, value} }

// Name returns the name of the parameter.
func (k Keyword) Name() string { return k.name }

// Value returns the argument.
func (k Keyword) Value() any { return k.value }

// Arguments are the values of one call, in plain form: nil, a bool, int64, float64, complex128,
// string, tensor.DType or *core.Array, or a []any, native.Tuple or native.Dict of those.
type Arguments struct {
	Positional []any
	Keywords   []Keyword
}

// MapArrays returns a copy of the arguments, with each array replaced by f's result.
func (args Arguments) MapArrays(f func(*core.Array) any) Arguments {
	mapped := Arguments{Positional: MapArrays(args.Positional, f).([]any)}
	for _, k := range args.Keywords {
		mapped.Keywords = append(mapped.Keywords, Keyword{k.name, MapArrays(k.value, f)})
	}
	return mapped
}

// Unwrap turns a value of a public type, which this package cannot name, into what it holds,
// such as a *core.Array or a Keyword. It returns any other value as it is.
type Unwrap func(v any) (any, error)

// Arguments sorts a user's arguments into positional ones and keywords, and puts each in plain
// form. A map's keys are sorted. A failed or closed array is its own error.
func (unwrap Unwrap) Arguments(args []any) (Arguments, error) {
	all := Arguments{Positional: make([]any, 0, len(args))}
	for i, arg := range args {
		arg, err := unwrap(arg)
		if err != nil {
			return all, errors.WithMessagef(err, "argument %d", i)
		}
		keyword, named := arg.(Keyword)
		switch {
		case named && slices.ContainsFunc(all.Keywords, func(k Keyword) bool { return k.name == keyword.name }):
			return all, errors.Errorf("the keyword %q is given twice", keyword.name)
		case named:
			if keyword.value, err = unwrap.item(keyword.value, 0); err != nil {
				return all, errors.WithMessagef(err, "argument %q", keyword.name)
			}
			all.Keywords = append(all.Keywords, keyword)
		case len(all.Keywords) > 0:
			return all, errors.Errorf("argument %d follows a keyword; put the positional ones first", i)
		default:
			if arg, err = unwrap.plain(arg, 0); err != nil {
				return all, errors.WithMessagef(err, "argument %d", i)
			}
			all.Positional = append(all.Positional, arg)
		}
	}
	return all, nil
}

func (unwrap Unwrap) item(v any, depth int) (any, error) {
	v, err := unwrap(v)
	if err != nil {
		return nil, err
	}
	return unwrap.plain(v, depth)
}

// plain puts a value that has been unwrapped in plain form.
func (unwrap Unwrap) plain(v any, depth int) (_ any, err error) {
	switch typed := v.(type) {
	case *core.Array:
		return v, typed.Err()
	case nil, bool, int64, float64, complex128, string, tensor.DType,
		*core.Generator, native.Object, native.Default, native.CPU, native.Tuple, native.Dict:
		return v, nil
	case Keyword:
		return nil, errors.Errorf("the keyword %q is inside another argument; use a map there", typed.name)
	}
	if depth > maxNesting {
		return nil, errors.Errorf("lists and maps are nested more than %d deep", maxNesting)
	}

	switch value := reflect.ValueOf(v); {
	case value.CanInt():
		return value.Int(), nil
	case value.CanUint() && value.Uint() > math.MaxInt64:
		return nil, errors.Errorf("%d does not fit PyTorch's 64-bit integers", value.Uint())
	case value.CanUint():
		return int64(value.Uint()), nil
	case value.CanFloat():
		return value.Float(), nil
	case value.CanComplex():
		return value.Complex(), nil
	case value.Kind() == reflect.Bool:
		return value.Bool(), nil
	case value.Kind() == reflect.String:
		return value.String(), nil
	case value.Kind() == reflect.Slice || value.Kind() == reflect.Array:
		list := make([]any, value.Len())
		for i := range list {
			if list[i], err = unwrap.item(value.Index(i).Interface(), depth+1); err != nil {
				return nil, errors.WithMessagef(err, "item %d", i)
			}
		}
		return list, nil
	case value.Kind() == reflect.Map:
		return unwrap.dict(value, depth)
	}
	return nil, errors.Errorf("a %T cannot be passed; use arrays, numbers, bools, strings, nil, slices and maps", v)
}

func (unwrap Unwrap) dict(value reflect.Value, depth int) (any, error) {
	keys := value.MapKeys()
	switch key := reflect.Zero(value.Type().Key()); {
	case key.Kind() == reflect.String:
		slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
	case key.CanInt():
		slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.Int(), b.Int()) })
	default:
		return nil, errors.Errorf("a %s cannot be passed; a map's keys must be strings or integers", value.Type())
	}
	dict := native.Dict{Keys: make([]any, len(keys)), Values: make([]any, len(keys))}
	for i, key := range keys {
		var err error
		if dict.Keys[i], err = unwrap.item(key.Interface(), depth); err == nil {
			dict.Values[i], err = unwrap.item(value.MapIndex(key).Interface(), depth+1)
		}
		if err != nil {
			return nil, errors.WithMessagef(err, "key %v", key)
		}
	}
	return dict, nil
}

// EachArray visits the arrays in a plain value, in order.
func EachArray(v any, visit func(*core.Array)) {
	switch v := v.(type) {
	case *core.Array:
		visit(v)
	case []any:
		for _, item := range v {
			EachArray(item, visit)
		}
	case native.Tuple:
		EachArray(v.Items, visit)
	case native.Dict:
		EachArray(v.Values, visit)
	}
}

// MapArrays returns a copy of a plain value, with each array replaced by f's result.
func MapArrays(v any, f func(*core.Array) any) any {
	switch v := v.(type) {
	case *core.Array:
		return f(v)
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = MapArrays(item, f)
		}
		return list
	case native.Tuple:
		return native.Tuple{Items: MapArrays(v.Items, f).([]any), Names: v.Names}
	case native.Dict:
		return native.Dict{Keys: v.Keys, Values: MapArrays(v.Values, f).([]any)}
	}
	return v
}

// Describe says what a plain value is, for a message.
func Describe(v any) string {
	switch v := v.(type) {
	case nil:
		return "nil"
	case *core.Array:
		return "an array " + v.Describe()
	case tensor.DType:
		return "the dtype " + v.String()
	case string:
		return fmt.Sprintf("the string %.40q", v)
	case []any:
		return fmt.Sprintf("a list of %d", len(v))
	case native.Tuple:
		return fmt.Sprintf("a tuple of %d", len(v.Items))
	case native.Dict:
		return fmt.Sprintf("a dict of %d", len(v.Keys))
	}
	return fmt.Sprintf("the %T %v", v, v)
}
