package job

import (
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

// arguments returns those of a call, given the joined rows of each source's fields.
func (w *networkWork) arguments(m *ndarray.NDManager, joined []*core.Array) []any {
	given := map[string]any{}
	for _, s := range w.sources {
		for _, field := range s.About().Fields {
			given[field.Input.Name], joined = converted((*ndarray.NDArray)(joined[0]), field.Input), joined[1:]
		}
	}
	for _, c := range w.constants {
		a := ndarray.BuildBytes(m, ndarray.DType(c.DType.String()), c.Shape, func(dst []byte) error {
			copy(dst, c.Data)
			return nil
		})
		given[c.Input.Name] = scalarOr(m, converted(a, c.Input), w.spec(c.Input.Name))
	}
	var args []any
	for _, input := range w.signature.Inputs {
		if value, ok := given[input.Name]; ok {
			args = append(args, ndarray.Kw(input.Name, value))
		}
	}
	return args
}

// converted returns a in the dtype that the model's input takes.
func converted(a *ndarray.NDArray, in source.Input) *ndarray.NDArray {
	if want := ndarray.DType(in.Row.DType.String()); want != "" && want != a.DType() {
		return a.To(want)
	}
	return a
}

// scalarOr returns a single value as a Go number, if the model takes no tensor there.
func scalarOr(m *ndarray.NDManager, a *ndarray.NDArray, spec model.Spec) any {
	if !isTensor(spec) && len(a.Shape()) == 0 {
		if values, err := m.Call("aten::item", a); err == nil {
			return values[0]
		}
	}
	return a // if it is wrong, Predict says why
}
