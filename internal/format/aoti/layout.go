package aoti

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
)

// Since PyTorch 2.13 the source spells out each input's sizes and strides in terms of symbols.
// That shows the sizes that must agree, and the layout that the compiled code reads.

type asserted struct{ sizes, strides []*sym.Expr } // nil where the text cannot be read

var (
	sizeAssert  = regexp.MustCompile(`assert_size_stride\((\w+), \{([^}]*)\}, \{([^}]*)\}`)
	longLiteral = regexp.MustCompile(`\b(\d+)LL?\b`)
	toPython    = strings.NewReplacer("static_cast<int64_t>", "", "static_cast<long>", "", "c10::div_floor_integer", "FloorDiv", "std::", "")
)

func readAsserted(source string) map[string]asserted {
	byName := map[string]asserted{}
	for _, match := range sizeAssert.FindAllStringSubmatch(source, -1) {
		byName[match[1]] = asserted{expressions(match[2]), expressions(match[3])}
	}
	return byName
}

// expressions reads a list in C++, whose items may be calls with commas of their own.
func expressions(list string) (items []*sym.Expr) {
	list = toPython.Replace(longLiteral.ReplaceAllString(list, "$1")) + ","
	depth, start := 0, 0
	for i, c := range list {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0:
			if text := strings.TrimSpace(list[start:i]); text != "" {
				e, err := sym.Parse(text)
				if err != nil {
					e = nil
				}
				items = append(items, e)
			}
			start = i + 1
		}
	}
	return items
}

// Strides returns the layouts in which the compiled code reads inputs of shapes that passed the
// checks. Those are the layouts of the example inputs, which need not have been contiguous.
func (w *Wrapper) Strides(shapes [][]int) [][]int64 {
	symbols := map[string]*sym.Expr{}
	for i, v := range w.tensors {
		for dim, e := range v.Shape {
			if step, offset, ok := e.Linear(); ok && step != 0 && len(e.Symbols()) == 1 {
				symbols[e.Symbols()[0]] = sym.Int(int64((float64(shapes[i][dim]) - offset) / step))
			}
		}
	}
	all := make([][]int64, len(shapes))
	for i, v := range w.tensors {
		all[i] = layOut(v, shapes[i], symbols)
	}
	return all
}

// layOut works out the strides that it can. The other dimensions follow, densely, from the last to the first.
func layOut(v *graph.Value, shape []int, symbols map[string]*sym.Expr) []int64 {
	const open = math.MaxInt64
	strides, order := make([]int64, len(shape)), make([]int, len(shape))
	for dim, e := range v.Strides {
		strides[dim], order[dim] = open, len(shape)-1-dim
		if e != nil && !slices.ContainsFunc(e.Symbols(), func(name string) bool { return symbols[name] == nil }) {
			strides[dim] = int64(e.Substitute(func(name string) *sym.Expr { return symbols[name] }).Eval(nil))
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(strides[a], strides[b]) })
	next := int64(1)
	for _, dim := range order {
		if strides[dim] == open {
			strides[dim] = next
		}
		next = max(next, strides[dim]*int64(shape[dim]))
	}
	return strides
}
