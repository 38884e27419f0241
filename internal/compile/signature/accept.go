package signature

import (
	"fmt"
	"math"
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
	sizes, required := buffer[:0], 0 // The second is where those of the last required matrix begin.
	for i, leaf := range leaves {
		input := &s.Inputs[i]
		switch a, isArray := leaf.(*core.Array); {
		case input.Value == nil:
			if !sameConstant(leaf, input.Fixed) {
				return nil, errors.Errorf("input %q: expected %s, to which export fixed it, got %s", input.Name, ops.Describe(input.Fixed), ops.Describe(leaf))
			}
		case input.Optional && leaf == nil:
			sizes = append(sizes, sizes[required:][:len(input.Value.Shape)]...)
		case input.Value.Kind == graph.List: // Only our own graphs take one, and their operators check it.
		case input.Value.Kind == graph.Int:
			n, ok := leaf.(int64)
			if !ok {
				return nil, s.mismatch(i, leaf, "")
			}
			sizes = append(sizes, float64(n))
		case !isArray || a.DType() != input.Value.DType || len(a.Shape()) != len(input.Value.Shape):
			return nil, s.mismatch(i, leaf, "")
		default:
			if !input.Optional && len(a.Shape()) == 2 {
				required = len(sizes)
			}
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
	if _, leftOut := given.(absent); leftOut {
		return true
	}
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
		if z.dim < 0 {
			n = leaves[z.input].(int64) // A float64 does not hold them all.
		}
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
		inexact := s.integers && g.holds.Inexact(sizes)
		if !inexact && (g.holds.Eval(sizes) != 0 || s.onlyRulesOutOne(g, sizes)) {
			continue
		}
		given := make([]string, len(g.sizes))
		for i, size := range g.sizes {
			given[i] = fmt.Sprintf("%s = %.0f", s.sizeName(size), sizes[size])
		}
		if inexact {
			return errors.Errorf("the program was exported for inputs where %.400v, which cannot be checked past 2^53; pass such a number as an array", g.holds)
		}
		return errors.Errorf("the program was exported for inputs where %.400v, got %.400s", g.holds, strings.Join(given, ", "))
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
