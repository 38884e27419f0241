package core

import (
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/native"
)

// Apply starts a call of any operator, for the library's own use: nothing is
// refused. The name is "aten::add.Tensor", or "aten::add" for the first overload
// that the arguments fit. The arguments are as for Normalize, or Keywords.
func Apply(m *Manager, name string, args ...any) *Call {
	refuse := func(err error) *Call { return Begin(NewOp(name)).In(m).Refuse(err) }
	if err := m.Err(); err != nil {
		return refuse(err)
	}
	arguments, err := NormalizeAll(args)
	if err != nil {
		return refuse(err)
	}
	base, overload, exact := strings.Cut(name, ".")
	candidates := native.Overloads(base)
	if exact {
		if candidates = nil; native.FindOperator(base, overload) != nil {
			candidates = append(candidates, native.FindOperator(base, overload))
		}
	}
	op, values, err := Choose(candidates, arguments)
	if err != nil {
		return refuse(err)
	}
	c := Begin(OpFor(op)).In(m)
	for _, v := range values {
		c.Value(v)
	}
	return c
}

// Choose returns the first overload that the arguments fit, and their values for it.
// Only if none fits may a number stand for a tensor.
func Choose(overloads []*native.Operator, args Arguments) (*native.Operator, []any, error) {
	if len(overloads) == 0 {
		return nil, nil, errors.New("no such operator")
	}
	var reasons strings.Builder
	for _, lenient := range []bool{false, true} {
		for _, op := range overloads {
			values, err := Binder{NumbersAsTensors: lenient && takesNumbers(op)}.Bind(op.Parameters, args)
			if err == nil {
				return op, values, nil
			}
			if lenient {
				reasons.WriteString("\n\t" + op.Text + ": " + err.Error())
			}
		}
	}
	return nil, nil, errors.New("the arguments do not fit:" + reasons.String())
}

// takesNumbers reports whether PyTorch lets a number stand for the operator's tensors.
func takesNumbers(op *native.Operator) bool {
	switch strings.TrimPrefix(op.Name, "aten::") {
	case "add", "sub", "subtract", "mul", "multiply", "div", "divide", "true_divide", "floor_divide":
		return true
	}
	return false
}
