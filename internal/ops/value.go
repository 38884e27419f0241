package core

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// maxNesting bounds lists and maps inside each other, and so stops at one that holds itself.
const maxNesting = 32

// Keyword is an argument passed by name.
type Keyword struct {
	Name  string
	Value any
}

// Unwrap turns package ndarray's own types, which this package cannot name, into
// an *Array, a Keyword or a tensor.DType. It returns anything else as it is.
var Unwrap = func(v any) (any, error) { return v, nil }

// Arguments are the values of one call. See Normalize.
type Arguments struct {
	Positional []any
	Keywords   []Keyword
}

// NormalizeAll sorts a user's arguments into positional ones and keywords, and normalizes each.
func NormalizeAll(args []any) (Arguments, error) {
	all := Arguments{Positional: make([]any, 0, len(args))}
	for i, arg := range args {
		arg, err := Unwrap(arg)
		if err != nil {
			return all, errors.WithMessagef(err, "argument %d", i)
		}
		keyword, named := arg.(Keyword)
		switch {
		case named && slices.ContainsFunc(all.Keywords, func(k Keyword) bool { return k.Name == keyword.Name }):
			return all, errors.Errorf("the keyword %q is given twice", keyword.Name)
		case named:
			if keyword.Value, err = Normalize(keyword.Value); err != nil {
				return all, errors.WithMessagef(err, "argument %q", keyword.Name)
			}
			all.Keywords = append(all.Keywords, keyword)
		case len(all.Keywords) > 0:
			return all, errors.Errorf("argument %d follows a keyword; put the positional ones first", i)
		default:
			if arg, err = Normalize(arg); err != nil {
				return all, errors.WithMessagef(err, "argument %d", i)
			}
			all.Positional = append(all.Positional, arg)
		}
	}
	return all, nil
}

// Normalize turns a user's value into nil, a bool, int64, float64, complex128,
// string, tensor.DType or *Array, or a []any or native.Dict of those. A map's keys
// are sorted. A failed or closed array is its own error. The library's own
// values, such as a native.Tuple, pass unchanged.
func Normalize(v any) (any, error) { return normalize(v, 0) }

func normalize(v any, depth int) (any, error) {
	v, err := Unwrap(v)
	if err != nil {
		return nil, err
	}
	switch typed := v.(type) {
	case *Array:
		return v, typed.Err()
	case nil, bool, int64, float64, complex128, string, tensor.DType,
		*Generator, native.Object, native.Default, native.CPU, native.Tuple, native.Dict:
		return v, nil
	case Keyword:
		return nil, errors.Errorf("the keyword %q is inside another argument; use a map there", typed.Name)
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
			if list[i], err = normalize(value.Index(i).Interface(), depth+1); err != nil {
				return nil, errors.WithMessagef(err, "item %d", i)
			}
		}
		return list, nil
	case value.Kind() == reflect.Map:
		return normalizeMap(value, depth)
	}
	return nil, errors.Errorf("a %T cannot be passed; use arrays, numbers, bools, strings, nil, slices and maps", v)
}

func normalizeMap(value reflect.Value, depth int) (any, error) {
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
		if dict.Keys[i], err = normalize(key.Interface(), depth); err == nil {
			dict.Values[i], err = normalize(value.MapIndex(key).Interface(), depth+1)
		}
		if err != nil {
			return nil, errors.WithMessagef(err, "key %v", key)
		}
	}
	return dict, nil
}

// EachArray visits the arrays in a normalized value, in order.
func EachArray(v any, visit func(*Array)) {
	switch v := v.(type) {
	case *Array:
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

// MapArrays returns a copy of a normalized value, with each array replaced by f's result.
func MapArrays(v any, f func(*Array) any) any {
	switch v := v.(type) {
	case *Array:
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

// Describe says what a normalized value is, for a message.
func Describe(v any) string {
	switch v := v.(type) {
	case nil:
		return "nil"
	case *Array:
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
