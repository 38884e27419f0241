package signature

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/ops"
)

// Accept checks a call, and returns the values of the inputs that export did not fix, in order.
// The result may be args.Positional itself.
func (s *Signature) Accept(args ops.Arguments) ([]any, error) {
	leaves := args.Positional
	if !s.flat || len(args.Keywords) > 0 || len(leaves) != len(s.Params) {
		var err error
		if leaves, err = s.flatten(args); err != nil {
			return nil, err
		}
	}
	var buffer [16]float64
	sizes := buffer[:0]
	for i, leaf := range leaves {
		input := &s.Inputs[i]
		switch a, isArray := leaf.(*core.Array); {
		case input.Value == nil:
			if !sameConstant(leaf, input.Fixed) {
				return nil, errors.Errorf("input %q: expected %s, to which export fixed it, got %s", input.Name, ops.Describe(input.Fixed), ops.Describe(leaf))
			}
		case input.Value.Kind == graph.Int:
			n, ok := leaf.(int64)
			if !ok {
				return nil, s.mismatch(i, leaf, "")
			}
			sizes = append(sizes, float64(n))
		case !isArray || a.DType() != input.Value.DType || len(a.Shape()) != len(input.Value.Shape):
			return nil, s.mismatch(i, leaf, "")
		default:
			for _, n := range a.Shape() {
				sizes = append(sizes, float64(n))
			}
		}
	}
	if err := s.checkSizes(sizes, leaves); err != nil {
		return nil, err
	}
	if s.flat {
		return leaves, nil
	}
	values := leaves[:0]
	for i, leaf := range leaves {
		if s.Inputs[i].Value != nil {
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

func (s *Signature) checkSizes(sizes []float64, leaves []any) error {
	for i := range s.sizes {
		z, n := &s.sizes[i], int64(sizes[i])
		var must string
		switch {
		case z.min == z.max && n != z.min:
			must = fmt.Sprintf("be %d", z.min)
		case n < z.min:
			must = fmt.Sprintf("be at least %d", z.min)
		case n > z.max:
			must = fmt.Sprintf("be at most %d", z.max)
		case z.step > 1 && (n-z.offset)%z.step != 0:
			must = fmt.Sprintf("be %d more than a multiple of %d", z.offset, z.step)
		case z.equals != nil && z.equals.Eval(sizes) != sizes[i]:
			must = fmt.Sprintf("equal %v, which is %.0f", z.equals, z.equals.Eval(sizes))
		default:
			continue
		}
		return s.mismatch(z.input, leaves[z.input], fmt.Sprintf(": %s is %d and must %s", s.sizeName(i), n, must))
	}
	for _, g := range s.guards {
		if g.holds.Eval(sizes) == 0 && !g.onlyRulesOutOne(sizes) {
			given := make([]string, len(g.sizes))
			for i, size := range g.sizes {
				given[i] = fmt.Sprintf("%s = %.0f", s.sizeName(size), sizes[size])
			}
			return errors.Errorf("the program was exported for inputs where %v, got %s", g.holds, strings.Join(given, ", "))
		}
	}
	return nil
}

func (s *Signature) mismatch(input int, got any, detail string) error {
	want := "an integer"
	if v := s.Inputs[input].Value; v.Kind != graph.Int {
		sizes := make([]string, len(v.Shape))
		for i, e := range v.Shape {
			sizes[i] = "?"
			if n, ok := e.Fixed(); ok {
				sizes[i] = strconv.FormatInt(n, 10)
			}
		}
		want = fmt.Sprint("an array ", v.DType.String(), sizes)
	}
	return errors.Errorf("input %q: expected %s, got %s%s", s.Inputs[input].Name, want, ops.Describe(got), detail)
}

// flatten returns a new slice with one leaf for each of Inputs.
func (s *Signature) flatten(args ops.Arguments) ([]any, error) {
	if len(args.Positional) > len(s.Params) {
		return nil, errors.Errorf("expected %d inputs %s, got %d", len(s.Params), s.paramNames(), len(args.Positional))
	}
	for _, keyword := range args.Keywords {
		switch i := s.param(keyword.Name()); {
		case i < 0:
			return nil, errors.Errorf("unknown input %q; the program was exported with %s", keyword.Name(), s.paramNames())
		case i < len(args.Positional):
			return nil, errors.Errorf("input %q is given both by position and by name", keyword.Name())
		}
	}
	leaves := make([]any, 0, len(s.Inputs))
	for i, param := range s.Params {
		var err error
		if i < len(args.Positional) {
			leaves, err = param.Tree.flatten(leaves, param.Name, args.Positional[i])
		} else if k := slices.IndexFunc(args.Keywords, func(k ops.Keyword) bool { return k.Name() == param.Name }); k >= 0 {
			leaves, err = param.Tree.flatten(leaves, param.Name, args.Keywords[k].Value())
		} else if s.optional(param) {
			param.Tree.Leaves("", func(index int, _ string) { leaves = append(leaves, s.Inputs[index].Fixed) })
		} else {
			err = errors.Errorf("input %q is missing; expected %d inputs %s, got %d", param.Name, len(s.Params), s.paramNames(), len(args.Positional)+len(args.Keywords))
		}
		if err != nil {
			return nil, err
		}
	}
	if s.tensorsOnly {
		leaves = slices.DeleteFunc(leaves, func(leaf any) bool { _, ok := leaf.(*core.Array); return !ok })
		if len(leaves) != len(s.Inputs) {
			return nil, errors.Errorf("expected %d arrays among the inputs, got %d", len(s.Inputs), len(leaves))
		}
	}
	return leaves, nil
}

// optional reports whether export fixed all of a parameter, so that there is no need to pass it.
func (s *Signature) optional(param Param) bool {
	fixed := !s.tensorsOnly
	param.Tree.Leaves("", func(index int, _ string) { fixed = fixed && s.Inputs[index].Value == nil })
	return fixed
}

func (s *Signature) paramNames() string {
	names := make([]string, len(s.Params))
	for i, param := range s.Params {
		names[i] = param.Name
	}
	return "(" + strings.Join(names, ", ") + ")"
}
