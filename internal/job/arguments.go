package job

import (
	"iter"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

// arguments returns those of a call, given the joined rows of each source's fields.
func (j *job) arguments(m *ndarray.NDManager, joined []*core.Array) []any {
	given := map[string]any{}
	for _, s := range j.sources {
		for _, field := range s.About().Fields {
			given[field.Input.Name], joined = converted((*ndarray.NDArray)(joined[0]), field.Input), joined[1:]
		}
	}
	for _, c := range j.constants {
		a := ndarray.BuildBytes(m, ndarray.DType(c.DType.String()), c.Shape, func(dst []byte) error {
			copy(dst, c.Data)
			return nil
		})
		given[c.Input.Name] = scalarOr(m, converted(a, c.Input), j.spec(c.Input.Name))
	}
	var args []any
	for name, leaves := range groups(j.signature.Inputs, "") {
		if slices.ContainsFunc(leaves, func(leaf model.Spec) bool { return given[leaf.Name] != nil }) {
			args = append(args, ndarray.Kw(name, nest(name, leaves, given)))
		}
	}
	return args
}

// nest rebuilds a dict or list argument from its leaves, which a signature names
// as in "batch.ids" and "xs[0]". Predict takes a dict's values as a slice.
func nest(name string, leaves []model.Spec, given map[string]any) any {
	if leaves[0].Name == name {
		return given[name]
	}
	var items []any
	for child, leaves := range groups(leaves, name) {
		items = append(items, nest(child, leaves, given))
	}
	return items
}

// groups splits leaves by the part of their names that follows parent.
func groups(leaves []model.Spec, parent string) iter.Seq2[string, []model.Spec] {
	child := func(leaf model.Spec) string {
		from := min(len(parent)+1, len(leaf.Name))
		if i := strings.IndexAny(leaf.Name[from:], ".["); i >= 0 {
			return leaf.Name[:from+i]
		}
		return leaf.Name
	}
	return func(yield func(string, []model.Spec) bool) {
		for begin, end := 0, 1; begin < len(leaves); end++ {
			if name := child(leaves[begin]); end == len(leaves) || child(leaves[end]) != name {
				if !yield(name, leaves[begin:end]) {
					return
				}
				begin = end
			}
		}
	}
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
