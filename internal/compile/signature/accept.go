package exported

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
)

// Accept checks a call, and returns the values of the inputs that export did not fix, in order.
// The result may be args.Positional itself.
func (f *Interface) Accept(args core.Arguments) ([]any, error) {
	leaves := args.Positional
	if !f.flat || len(args.Keywords) > 0 || len(leaves) != len(f.Params) {
		var err error
		if leaves, err = f.flatten(args); err != nil {
			return nil, err
		}
	}
	var buffer [16]float64
	sizes := buffer[:0]
	for i, leaf := range leaves {
		input := &f.Inputs[i]
		switch a, isArray := leaf.(*core.Array); {
		case input.Value == nil:
			if !sameConstant(leaf, input.Fixed) {
				return nil, errors.Errorf("input %q: expected %s, to which export fixed it, got %s", input.Name, core.Describe(input.Fixed), core.Describe(leaf))
			}
		case input.Value.Kind == graph.Int:
			n, ok := leaf.(int64)
			if !ok {
				return nil, f.mismatch(i, leaf, "")
			}
			sizes = append(sizes, float64(n))
		case !isArray || a.DType() != input.Value.DType || len(a.Shape()) != len(input.Value.Shape):
			return nil, f.mismatch(i, leaf, "")
		default:
			for _, n := range a.Shape() {
				sizes = append(sizes, float64(n))
			}
		}
	}
	if err := f.checkSizes(sizes, leaves); err != nil {
		return nil, err
	}
	if f.flat {
		return leaves, nil
	}
	values := leaves[:0]
	for i, leaf := range leaves {
		if f.Inputs[i].Value != nil {
			values = append(values, leaf)
		}
	}
	return values, nil
}

func sameConstant(given, fixed any) bool {
	if want, ok := fixed.(float64); ok {
		got, ok := given.(float64)
		return given == any(int64(want)) && want == math.Trunc(want) ||
			ok && (got == want || got == float64(float32(want)) || math.IsNaN(got) && math.IsNaN(want))
	}
	switch given.(type) {
	case nil, bool, int64, string:
		return given == fixed
	}
	return false
}

func (f *Interface) checkSizes(sizes []float64, leaves []any) error {
	for i := range f.sizes {
		s, n := &f.sizes[i], int64(sizes[i])
		var must string
		switch {
		case s.min == s.max && n != s.min:
			must = fmt.Sprintf("be %d", s.min)
		case n < s.min:
			must = fmt.Sprintf("be at least %d", s.min)
		case n > s.max:
			must = fmt.Sprintf("be at most %d", s.max)
		case s.step > 1 && (n-s.offset)%s.step != 0:
			must = fmt.Sprintf("be %d more than a multiple of %d", s.offset, s.step)
		case s.equals != nil && s.equals.Eval(sizes) != sizes[i]:
			must = fmt.Sprintf("equal %v, which is %.0f", s.equals, s.equals.Eval(sizes))
		default:
			continue
		}
		return f.mismatch(s.input, leaves[s.input], fmt.Sprintf(": %s is %d and must %s", f.sizeName(i), n, must))
	}
	for _, g := range f.guards {
		if g.holds.Eval(sizes) == 0 && !g.onlyRulesOutOne(sizes) {
			given := make([]string, len(g.sizes))
			for i, size := range g.sizes {
				given[i] = fmt.Sprintf("%s = %.0f", f.sizeName(size), sizes[size])
			}
			return errors.Errorf("the program was exported for inputs where %v, got %s", g.holds, strings.Join(given, ", "))
		}
	}
	return nil
}

func (f *Interface) mismatch(input int, got any, detail string) error {
	want := "an integer"
	if v := f.Inputs[input].Value; v.Kind != graph.Int {
		sizes := make([]string, len(v.Shape))
		for i, e := range v.Shape {
			sizes[i] = "?"
			if n, ok := e.Fixed(); ok {
				sizes[i] = strconv.FormatInt(n, 10)
			}
		}
		want = fmt.Sprint("an array ", v.DType.String(), sizes)
	}
	return errors.Errorf("input %q: expected %s, got %s%s", f.Inputs[input].Name, want, core.Describe(got), detail)
}

// flatten returns a new slice with one leaf for each of Inputs.
func (f *Interface) flatten(args core.Arguments) ([]any, error) {
	if len(args.Positional) > len(f.Params) {
		return nil, errors.Errorf("expected %d inputs %s, got %d", len(f.Params), f.paramNames(), len(args.Positional))
	}
	for _, keyword := range args.Keywords {
		switch i := f.param(keyword.Name); {
		case i < 0:
			return nil, errors.Errorf("unknown input %q; the program was exported with %s", keyword.Name, f.paramNames())
		case i < len(args.Positional):
			return nil, errors.Errorf("input %q is given both by position and by name", keyword.Name)
		}
	}
	leaves := make([]any, 0, len(f.Inputs))
	for i, param := range f.Params {
		var err error
		if i < len(args.Positional) {
			leaves, err = param.Tree.flatten(leaves, param.Name, args.Positional[i])
		} else if k := slices.IndexFunc(args.Keywords, func(k core.Keyword) bool { return k.Name == param.Name }); k >= 0 {
			leaves, err = param.Tree.flatten(leaves, param.Name, args.Keywords[k].Value)
		} else if f.optional(param) {
			param.Tree.Leaves("", func(index int, _ string) { leaves = append(leaves, f.Inputs[index].Fixed) })
		} else {
			err = errors.Errorf("input %q is missing; expected %d inputs %s, got %d", param.Name, len(f.Params), f.paramNames(), len(args.Positional)+len(args.Keywords))
		}
		if err != nil {
			return nil, err
		}
	}
	if f.tensorsOnly {
		leaves = slices.DeleteFunc(leaves, func(leaf any) bool { _, ok := leaf.(*core.Array); return !ok })
		if len(leaves) != len(f.Inputs) {
			return nil, errors.Errorf("expected %d arrays among the inputs, got %d", len(f.Inputs), len(leaves))
		}
	}
	return leaves, nil
}

// optional reports whether export fixed all of a parameter, so that there is no need to pass it.
func (f *Interface) optional(param Param) bool {
	fixed := !f.tensorsOnly
	param.Tree.Leaves("", func(index int, _ string) { fixed = fixed && f.Inputs[index].Value == nil })
	return fixed
}

func (f *Interface) paramNames() string {
	names := make([]string, len(f.Params))
	for i, param := range f.Params {
		names[i] = param.Name
	}
	return "(" + strings.Join(names, ", ") + ")"
}

// flatten appends the leaves of a value of this structure. A list may stand for a dict's values in order.
func (t *Tree) flatten(leaves []any, name string, value any) ([]any, error) {
	if t.Kind == Leaf {
		return append(leaves, value), nil
	}
	items, ok := value.([]any)
	if tuple, isTuple := value.(native.Tuple); isTuple {
		items, ok = tuple.Items, true
	} else if dict, isDict := value.(native.Dict); isDict && t.Kind == Dict {
		items = make([]any, len(t.Keys))
		for i, key := range dict.Keys {
			at := slices.Index(t.Keys, fmt.Sprint(key))
			if at < 0 || len(dict.Keys) != len(t.Keys) {
				return nil, errors.Errorf("input %q: expected the keys %v, got %v", name, t.Keys, dict.Keys)
			}
			items[at] = dict.Values[i]
		}
		ok = len(dict.Keys) == len(t.Keys)
	}
	if !ok || len(items) != len(t.Children) {
		want := fmt.Sprintf("a slice of %d", len(t.Children))
		if t.Kind == Dict {
			want = fmt.Sprintf("a map with the keys %v", t.Keys)
		}
		return nil, errors.Errorf("input %q: expected %s, got %s", name, want, core.Describe(value))
	}
	for i, child := range t.Children {
		var err error
		if leaves, err = child.flatten(leaves, t.childName(name, i), items[i]); err != nil {
			return nil, err
		}
	}
	return leaves, nil
}

// Arrange puts the leaves of a result into this structure.
func (t *Tree) Arrange(leaves []any) any {
	if t.Kind == Leaf {
		return leaves[t.Index]
	}
	items := make([]any, len(t.Children))
	for i, child := range t.Children {
		items[i] = child.Arrange(leaves)
	}
	if t.Kind == List {
		return items
	}
	keys := make([]any, len(t.Keys))
	for i, key := range t.Keys {
		keys[i] = key
	}
	return native.Dict{Keys: keys, Values: items}
}
