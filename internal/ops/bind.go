package ops

import (
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// memoryFormats has c10::MemoryFormat's values in order, by PyTorch's names.
var memoryFormats = []string{"contiguous_format", "preserve_format", "channels_last", "channels_last_3d"}

// Binder fits arguments to a schema, as Python would.
type Binder struct {
	// NumbersAsTensors lets a number stand for a tensor.
	NumbersAsTensors bool
	// DTypesAsInts lets a dtype stand for an int, which is what TorchScript calls it.
	DTypesAsInts bool
}

// Bind returns one value for each parameter, native.Default for those not given.
func (b Binder) Bind(parameters []native.Parameter, args Arguments) ([]any, error) {
	positional := slices.IndexFunc(parameters, func(p native.Parameter) bool { return p.KeywordOnly })
	if positional < 0 {
		positional = len(parameters)
	}
	if len(args.Positional) > positional {
		return nil, errors.Errorf("%d positional arguments were given, and it takes at most %d", len(args.Positional), positional)
	}
	values := append(make([]any, 0, len(parameters)), args.Positional...)
	for len(values) < len(parameters) {
		values = append(values, native.Default{})
	}
	for _, keyword := range args.Keywords {
		i := slices.IndexFunc(parameters, func(p native.Parameter) bool { return p.Name == keyword.name })
		if i < 0 {
			return nil, errors.Errorf("unknown keyword %q; the parameters are %s", keyword.name, names(parameters))
		}
		if i < len(args.Positional) {
			return nil, errors.Errorf("the argument %q is given both by position and by keyword", keyword.name)
		}
		values[i] = keyword.value
	}

	for i := range parameters {
		p := &parameters[i]
		if _, left := values[i].(native.Default); left {
			if !p.HasDefault {
				return nil, errors.Errorf("the argument %q (%s) is missing", p.Name, p.Type.Text)
			}
			continue
		}
		var err error
		if values[i], err = b.fit(&p.Type, p.Length, values[i]); err != nil {
			return nil, errors.WithMessagef(err, "argument %q", p.Name)
		}
	}
	return values, nil
}

func names(parameters []native.Parameter) string {
	list := make([]string, len(parameters))
	for i, p := range parameters {
		list[i] = p.Name
	}
	return "(" + strings.Join(list, ", ") + ")"
}

// fit converts a normalized value to a type. Where the type is a list, a single
// number stands for length of them.
func (b Binder) fit(t *native.Type, length int, v any) (any, error) {
	switch t.Kind {
	case native.AnyKind:
		return v, nil
	case native.OptionalKind:
		if v == nil {
			return nil, nil
		}
		return b.fit(&t.Members[0], length, v)
	case native.EnumKind:
		return b.fit(&t.Members[0], 0, v) // A member is given by its value.
	case native.UnionKind:
		// An integer would also fit a float, so a member that takes the value as it is comes first.
		if slices.ContainsFunc(t.Members, func(member native.Type) bool { return b.accepts(member.Kind, v) }) {
			return v, nil
		}
		for i := range t.Members {
			if fitted, err := b.fit(&t.Members[i], 0, v); err == nil {
				return fitted, nil
			}
		}
	case native.ListKind:
		if items, ok := sequence(v); ok {
			return b.fitItems(items, func(int) *native.Type { return &t.Members[0] })
		}
		if item, err := b.fit(&t.Members[0], 0, v); err == nil && length > 0 {
			return slices.Repeat([]any{item}, length), nil
		}
	case native.TupleKind:
		if items, ok := tupleItems(t, v); ok {
			fitted, err := b.fitItems(items, func(i int) *native.Type { return &t.Members[i] })
			return native.Tuple{Items: fitted}, err
		}
	case native.DictKind:
		if dict, ok := v.(native.Dict); ok {
			return b.fitDict(t, dict)
		}
	default:
		if b.accepts(t.Kind, v) {
			return v, nil
		}
		if converted, ok := convert(t.Kind, v); ok {
			return converted, nil
		}
	}
	return nil, errors.Errorf("expected %s, got %s", typeName(t), Describe(v))
}

func typeName(t *native.Type) string {
	switch t.Kind {
	case native.DTypeKind:
		return "a DType"
	case native.DeviceKind:
		return `the device "cpu"`
	case native.LayoutKind:
		return `the layout "strided"`
	case native.MemoryFormatKind:
		return "one of " + strings.Join(memoryFormats, ", ")
	}
	return t.Text
}

// accepts reports whether v is of a plain kind as it stands.
func (b Binder) accepts(kind native.Kind, v any) bool {
	number := kind == native.ScalarKind || (kind == native.TensorKind && b.NumbersAsTensors)
	switch v.(type) {
	case nil:
		return kind == native.NoneKind
	case *core.Array:
		return kind == native.TensorKind
	case bool:
		return number || kind == native.BoolKind || kind == native.SymBoolKind
	case int64:
		return number || kind == native.IntKind || kind == native.SymIntKind
	case float64:
		return number || kind == native.FloatKind || kind == native.SymFloatKind
	case complex128:
		return number || kind == native.ComplexKind
	case string:
		return kind == native.StringKind
	case tensor.DType:
		return kind == native.DTypeKind || (kind == native.IntKind && b.DTypesAsInts)
	case *core.Generator:
		return kind == native.GeneratorKind
	case native.CPU:
		return kind == native.DeviceKind
	case native.Object:
		return true // Only the library has these, and libtorch checks them.
	}
	return false
}

// convert widens a number, or reads a name.
func convert(kind native.Kind, v any) (any, bool) {
	switch v := v.(type) {
	case int64:
		if kind == native.ComplexKind {
			return complex(float64(v), 0), true
		}
		return float64(v), kind == native.FloatKind || kind == native.SymFloatKind
	case float64:
		return complex(v, 0), kind == native.ComplexKind
	case string:
		switch kind {
		case native.DeviceKind:
			return native.CPU{}, v == "cpu"
		case native.LayoutKind:
			return int64(0), v == "strided"
		case native.MemoryFormatKind:
			i := slices.Index(memoryFormats, v)
			return int64(i), i >= 0
		case native.DTypeKind:
			return tensor.ParseDType(v)
		}
	}
	return nil, false
}

func sequence(v any) ([]any, bool) {
	if tuple, ok := v.(native.Tuple); ok {
		return tuple.Items, true
	}
	items, ok := v.([]any)
	return items, ok
}

// tupleItems takes a tuple's items from a list, or those of a named tuple from a dict.
func tupleItems(t *native.Type, v any) ([]any, bool) {
	dict, ok := v.(native.Dict)
	if !ok {
		items, ok := sequence(v)
		return items, ok && len(items) == len(t.Members)
	}
	var items []any
	for _, member := range t.Members {
		if i := slices.Index(dict.Keys, any(member.Field)); i >= 0 && member.Field != "" {
			items = append(items, dict.Values[i])
		}
	}
	return items, len(items) == len(t.Members) && len(items) == len(dict.Keys)
}

func (b Binder) fitItems(items []any, typeOf func(int) *native.Type) ([]any, error) {
	fitted := make([]any, len(items))
	for i, item := range items {
		var err error
		if fitted[i], err = b.fit(typeOf(i), 0, item); err != nil {
			return nil, errors.WithMessagef(err, "item %d", i)
		}
	}
	return fitted, nil
}

func (b Binder) fitDict(t *native.Type, dict native.Dict) (any, error) {
	fitted := native.Dict{Keys: make([]any, len(dict.Keys)), Values: make([]any, len(dict.Keys))}
	for i, key := range dict.Keys {
		var err error
		if fitted.Keys[i], err = b.fit(&t.Members[0], 0, key); err == nil {
			fitted.Values[i], err = b.fit(&t.Members[1], 0, dict.Values[i])
		}
		if err != nil {
			return nil, errors.WithMessagef(err, "key %v", key)
		}
	}
	return fitted, nil
}
