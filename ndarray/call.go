package ndarray

import (
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/ops"
)

// Call runs any public ATen operator, or a custom one that the engine's LoadOps
// has loaded. The name is that of one overload, such as "aten::add.Tensor", or
// "aten::add" for the first overload that the arguments fit.
//
// Arguments are arrays, Go numbers, bools, strings, nil, DTypes and slices of
// these, followed by any made with [Kw]. Those left out take the schema's defaults.
// Each of the operator's results is one element of the slice: an *NDArray, an
// int64, float64 or bool, or a []any for a list. Arrays belong to the newest of m
// and the arguments' managers. A random operator draws from m's stream.
//
// Call refuses operators that write to an argument, that touch files or the
// network, or that do not check their arguments well enough to be safe.
func (m *NDManager) Call(op string, args ...any) ([]any, error) {
	results, err := ops.ApplyForUser(m.core(), op, args, unwrap).Values()
	if err != nil {
		return nil, err
	}
	return ops.MapArrays(results, func(a *core.Array) any { return (*NDArray)(a) }).([]any), nil
}

// modelOutput is a model.Output, which this package cannot import.
type modelOutput interface {
	Array() *NDArray
	Value() (any, error)
}

// unwrap is the ops.Unwrap for the arguments of Call.
func unwrap(v any) (any, error) {
	switch v := v.(type) {
	case *NDArray:
		return v.core(), nil
	case Keyword:
		return ops.Keyword(v), nil
	case DType:
		return ops.ParseDType(string(v))
	case modelOutput:
		value, err := v.Value()
		if err != nil {
			return nil, err
		}
		return unwrap(value)
	}
	return v, nil
}
