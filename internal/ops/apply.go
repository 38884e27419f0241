package ops

import (
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
)

// Apply starts a call of any operator, for the library's own use: only the guards
// apply. The name is "aten::add.Tensor", or "aten::add" for the first overload
// that the arguments fit. The arguments are as for [Unwrap.Arguments].
func Apply(m *core.Manager, name string, args ...any) *Call {
	return apply(m, name, args, func(v any) (any, error) { return v, nil }, overloadsOf)
}

// ApplyForUser is Apply for the operators that Refused lets through. A random one draws from m.
func ApplyForUser(m *core.Manager, name string, args []any, unwrap Unwrap) *Call {
	return apply(m, name, args, unwrap, offered)
}

type finder func(name string) ([]*native.Operator, error)

func apply(m *core.Manager, name string, args []any, unwrap Unwrap, find finder) *Call {
	op, values, err := bindCall(m, name, args, unwrap, find)
	if err != nil {
		return Begin(NewOp(name)).In(m).Refuse(err)
	}
	c := Begin(opFor(op)).In(m)
	for i, v := range values {
		if isGenerator(op.Parameters[i]) && (v == nil || v == native.Default{}) {
			if v, err = m.Generator(); err != nil {
				return c.Refuse(err)
			}
		}
		c.Value(v)
	}
	return c
}

func bindCall(m *core.Manager, name string, args []any, unwrap Unwrap, find finder) (*native.Operator, []any, error) {
	if err := m.Err(); err != nil {
		return nil, nil, err
	}
	overloads, err := find(name)
	if err != nil {
		return nil, nil, err
	}
	arguments, err := unwrap.Arguments(args)
	if err != nil {
		return nil, nil, err
	}
	return choose(overloads, arguments)
}

// choose returns the first overload that the arguments fit, and their values for it.
// Only if none fits may a number stand for a tensor.
func choose(overloads []*native.Operator, args Arguments) (*native.Operator, []any, error) {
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
