package source

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/element"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Input is what a model says of one of its inputs.
type Input struct {
	Name string
	Row  tensor.Type // without the batch dimension, as far as the model says
}

// parsedAs returns the type in which to hold numbers read from text.
func (in Input) parsedAs(otherwise tensor.DType) tensor.DType {
	switch t := in.Row.DType; {
	case t == 0:
		return otherwise
	case element.Supported(t):
		return t
	}
	return tensor.Float32
}

// check refuses a row's shape that the input cannot take.
func (in Input) check(shape []int) error {
	if in.Row.Shape == nil || slices.EqualFunc(shape, in.Row.Shape, func(got, want int) bool { return got == want || want < 0 }) {
		return nil
	}
	want := strings.ReplaceAll(fmt.Sprint(in.Row.Shape), "-1", "any")
	return errors.Errorf("the model's input %q takes rows of shape %s, not %v", in.Name, want, shape)
}

// fold returns the shape in which the input takes a flat row of n numbers.
func (in Input) fold(n int) ([]int, error) {
	if in.Row.Shape == nil {
		return []int{n}, nil
	}
	shape, fixed, free := slices.Clone(in.Row.Shape), 1, 0
	for _, size := range shape {
		if size < 0 {
			free++
		} else {
			fixed *= size
		}
	}
	switch {
	case free == 0 && n != fixed:
		return nil, errors.Errorf("the model's input %q takes %d numbers in a row, not %d", in.Name, fixed, n)
	case free == 1 && fixed > 0 && n%fixed == 0:
		shape[slices.Index(shape, -1)] = n / fixed
	case free > 0:
		return nil, in.check([]int{n})
	}
	return shape, nil
}

// fit returns the shape in which the input takes a row of nested lists.
func (in Input) fit(shape []int) ([]int, error) {
	switch {
	case len(shape) == 0 && in.Row.Shape != nil:
		return in.fold(1)
	case len(shape) == 1:
		return in.fold(shape[0])
	}
	return shape, in.check(shape)
}

// chooseColumns is the fix for columns that do not make up an input.
const chooseColumns = "set an id aside with --id-column, or choose with --columns"

func inputNames(inputs []Input) string {
	names := make([]string, len(inputs))
	for i, in := range inputs {
		names[i] = in.Name
	}
	return list(names)
}

// list quotes some names for a message.
func list(names []string) string {
	if n := len(names); n > 8 {
		return list(names[:4]) + ", ..., " + list(names[n-2:])
	}
	return listAll(names)
}

// listAll is list for names among which the user must choose.
func listAll(names []string) string {
	const most = 200
	if len(names) > most {
		return listAll(names[:most]) + ", ..."
	}
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%.40q", name)
	}
	return strings.Join(quoted, ", ")
}
